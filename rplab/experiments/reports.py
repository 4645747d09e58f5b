"""Drawing the report of any folder that rplab wrote."""

from pathlib import Path

from rplab.errors import RplabError
from rplab.experiments.campaigns.manifest import MANIFEST
from rplab.progress import Progress, quiet
from rplab.reporting import Report, page_folder, write_report
from rplab.simulations.runs import is_run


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
    if not folder.is_dir():
        raise RplabError(f"{folder} is no folder. Name a run, a campaign or a study's folder.")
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
