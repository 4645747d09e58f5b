"""Drawing the report of any folder that rplab wrote."""

from pathlib import Path

from rplab.errors import RplabError
from rplab.experiments.campaigns.manifest import MANIFEST
from rplab.outputs import read_provenance
from rplab.progress import Progress, quiet
from rplab.reporting import Report, page_folder, write_report
from rplab.simulations.runs import is_run

_WANTED = "Name the folder of a run, a campaign or a study."


def redraw(
    folder: str | Path,
    out: str | Path | None = None,
    *,
    baseline: str | Path | None = None,
    force: bool = False,
    progress: Progress = quiet,
) -> Report:
    """Write ``report.html`` for a run, a campaign, or a study from its saved results.

    The page goes into ``out``, or into the folder itself. A run is compared with ``baseline``, or
    else with the benign run of the same seed.
    """
    folder = Path(folder)
    _require_drawable(folder)
    if is_run(folder):
        from rplab.experiments.effects.report import report_run

        return report_run(folder, out, baseline=baseline, force=force, progress=progress)
    if baseline is not None:
        raise RplabError(f"--baseline is for runs, and {folder} is none.")
    if (folder / MANIFEST).is_file():
        from rplab.experiments.campaigns.report import report_campaign

        return report_campaign(folder, out, force=force, progress=progress)
    from rplab.experiments.studies import StudyFolder

    report = StudyFolder(folder).report
    with page_folder(folder, out, force) as staged:
        write_report(report, staged)
    return report


def _require_drawable(folder: Path) -> None:
    """Refuse what is easily taken for a run or a study, and say what to do with it."""
    if not folder.exists():
        raise RplabError(f"There is no folder {folder}. {_WANTED}")
    if not folder.is_dir():
        if is_run(folder.parent):
            raise RplabError(f"{folder} is a file. Name its run's folder, {folder.parent}.")
        raise RplabError(f"{folder} is a file. {_WANTED} For a capture, use 'rplab inspect'.")
    if is_run(folder) or (folder / MANIFEST).is_file():
        return
    kind = (read_provenance(folder) or {}).get("kind")
    if kind in ("inspect", "detect", "report"):
        raise RplabError(f"{folder} is a finished page. Open {folder / 'report.html'}.")
    if kind is None and (runs := sorted(filter(is_run, folder.iterdir()))):
        raise RplabError(f"{folder} holds runs, but is no campaign. Name one, such as {runs[0]}.")
