"""``rplab detect``: a verdict for each window, and alerts, in bounded memory."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from rplab.detection.alerts import Alert, AlertEvent, Alerts
from rplab.detection.chunks import find_for, is_table, read_chunks
from rplab.detection.live import GracefulStop, ReloadingModel
from rplab.detection.overview import Overviews
from rplab.detection.schema import window_length
from rplab.detection.shipped import model_and_data, part_for_exports
from rplab.detection.store import KIND
from rplab.detection.verdicts import judge
from rplab.detection.wording import announcement, merged_notes
from rplab.detection.writers import alert_writer, check_outputs, window_table
from rplab.display import Displayed
from rplab.errors import RplabError
from rplab.extract.captures.blocks import STANDARD_INPUT
from rplab.extract.finder import FRAMES, TABLES, Holds, are_several, find_sources
from rplab.outputs import atomic_folder, check_folder
from rplab.paths import Paths, as_paths
from rplab.progress import Progress, quiet
from rplab.tables import data_frame, table_writer

if TYPE_CHECKING:
    import pandas as pd

_PAGE = "detect"


@dataclass
class Detection(Displayed):
    """What ``detect`` found."""

    rows: int = 0
    malicious: int = 0
    alerts: list[Alert] | None = None
    """In the order in which they were raised. None if the rows have no times and nodes."""
    notes: list[str] = field(default_factory=list)
    report: Path | None = None
    """The page, if one was asked for."""
    kept: list[pa.Table] = field(default_factory=list, repr=False)

    @property
    def windows(self) -> "pd.DataFrame":
        """The verdict on each window, if they weren't written to a file."""
        if not self.kept:
            raise RplabError(
                "The windows weren't kept. Call detect without out, or read that file."
            )
        return data_frame(self.kept, self.notes)


def detect(
    model: Paths | None = None,
    path: Paths | None = None,
    out: str | Path | None = None,
    *,
    alerts: Paths = (),
    report: str | Path | None = None,
    follow: bool = False,
    device: str = "auto",
    force: bool = False,
    keep_windows: bool | None = None,
    stop: threading.Event | None = None,
    tell: Callable[[str], None] = lambda message: None,
    progress: Progress = quiet,
) -> Detection:
    """Give ``time, node, score, malicious, attack, model_version`` for each window, and alerts.

    Args:
        model: A model folder of ``train``, or the one that ``transfer-eval`` saves. Leave it
            out, as in ``detect("site.pcap")``, for the model that ships with rplab.
        path: One or several captures, Wireshark exports, runs, feature tables or folders, or "-"
            for standard input. The rows of several start with ``run``.
        out: A CSV or Parquet file for the windows.
        alerts: Files for the alerts: tables, or JSON Lines (.jsonl, or "-" for standard output).
        report: A folder for a page: the DODAG with the suspects, a timeline, and the evidence.
        follow: Keep reading as the capture grows, until Ctrl-C, SIGTERM or ``stop``. Then, as on
            standard input, text outputs grow in place and a new version of the model takes over.
        keep_windows: Keep them in memory, for ``windows``. By default, if there is no ``out``
            and the source isn't live.
        tell: Hears at once of a live source's alerts, and of changes of version.
    """
    (folder, paths), alert_files = model_and_data(model, path), as_paths(alerts)
    outputs = [*as_paths(out or ()), *alert_files]
    live = follow or any(str(path) == STANDARD_INPUT or path.is_fifo() for path in paths)
    result, overviews = Detection(), None if report is None else Overviews()
    asked = {"model": str(folder.path.resolve()), "data": [str(path.resolve()) for path in paths]}
    with ExitStack() as stack:
        check_outputs(outputs, live and not force)
        if report is not None:
            check_folder(Path(report), _PAGE, asked, force)
        sinks = [
            stack.enter_context(table_writer(file, force, live)) for file in as_paths(out or ())
        ]
        if not (out or live) if keep_windows is None else keep_windows:
            sinks.append(result.kept.append)
        if folder.kind() != KIND:
            if alert_files or live or overviews:
                raise RplabError(
                    f"{folder.path} is a {folder.kind()} model, which raises no alerts. "
                    "For alerts, a report and live sources, use a model of 'rplab train'."
                )
            return _score_whole(folder.path, paths, outputs, sinks, device, result)
        latest = ReloadingModel(folder, device, tell)
        tracker = Alerts(window_length(latest.model))
        sources = find_for(latest.model, paths, result.notes, outputs)
        several = are_several(sources)
        if several and live:
            raise RplabError("These are several recordings. Name one capture to follow.")
        has_tables = any(is_table(source, latest.model) for source in sources)
        for_exports, other = latest, part_for_exports(folder)
        if other and any(source.holds is Holds.EXPORT for source in sources):
            for_exports = ReloadingModel(other, device, tell)
        stopping = GracefulStop(stack, stop)
        writers = [stack.enter_context(alert_writer(file, force, live)) for file in alert_files]

        def announce(events: list[AlertEvent]) -> None:
            for write in writers:
                write(events)
            for kind, alert in events:
                if kind == "raised" and live:
                    tell(announcement(alert))

        for done, source in enumerate(sources, 1):
            judging = for_exports if source.holds is Holds.EXPORT else latest
            for chunk in read_chunks(
                source,
                judging.model,
                result.notes,
                follow=follow,
                adapt=stopping.attach if live else None,
                watch=overviews.watch if overviews else None,
                progress=quiet if several or live else progress,
            ):
                current = judging.refresh() if live else judging.model
                if not len(chunk.samples):
                    continue
                verdicts = judge(current.detector, chunk.samples, current.opinion)
                run = chunk.run or source.name
                if several and chunk.run:
                    run = f"{source.name}/{run}"
                shown = run if several or chunk.run is not None else None
                for sink in sinks:
                    sink(window_table(chunk, shown, verdicts, current.version, has_tables))
                announce(events := tracker.add(run, chunk, verdicts, current.reference))
                if overviews:
                    overviews.add(run, chunk, verdicts, current, events)
                result.rows += len(chunk.samples)
                result.malicious += int(verdicts.malicious.sum())
            announce(tracker.finish(judging.model.reference))
            if overviews:
                overviews.finish()
            if several:
                progress("Scoring", done, len(sources))
    result.alerts, result.notes = tracker.ended, merged_notes(result.notes)
    if overviews and report is not None:
        from rplab.experiments.loop.alert_page import alert_page  # It loads Matplotlib.
        from rplab.reporting import write_report

        whose = "The shipped model" if folder.is_shipped else f"The model {folder.path}"
        summary = f"{whose} took {result.malicious:,} of {result.rows:,} windows for malicious."
        page = alert_page(summary, result.alerts, overviews, result.notes)
        # The folder was checked at the start, and may since have got the other outputs.
        with atomic_folder(Path(report), _PAGE, asked, force=True) as staged:
            result.report = Path(report, write_report(page, staged).name)
    if stopping.error:
        saved = f" The {result.rows:,} windows before that are in {out}." if out else ""
        raise RplabError(f"{stopping.error}{saved}")
    if alert_files and result.alerts is None:
        result.notes.append("There can be no alerts: they need a readable time and a node column.")
    return result


def _score_whole(
    model: Path,
    paths: list[Path],
    outputs: list[Path],
    sinks: list[Callable[[pa.Table], None]],
    device: str,
    result: Detection,
) -> Detection:
    """Score with the Transformer that ``transfer-eval`` saves."""
    from rplab.experiments.transfer.scoring import score_file

    sources = find_sources(paths, (*FRAMES, *TABLES), result.notes, outputs=outputs)
    for source in sources:
        scored = score_file(model, source, device)
        if are_several(sources):
            scored.insert(0, "run", source.name)
        for sink in sinks:
            sink(pa.Table.from_pandas(scored, preserve_index=False))
        result.rows += len(scored)
        result.malicious += int(scored["malicious"].sum())
    return result
