"""``rplab doctor``."""

from rplab.cli.common import print_table, show_progress
from rplab.cli.simulate import Image


def doctor(image: Image = None) -> None:
    """Say which engines, frameworks and GPU work here, and what to do for each that doesn't."""
    from rplab.experiments.doctor import examine

    with show_progress() as progress:
        findings = examine(image, progress)
    rows = ((f.group, f.name, "yes" if f.usable else "no", f.detail) for f in findings)
    print_table(("Kind", "Name", "Usable", "Version, or what to do"), rows)
