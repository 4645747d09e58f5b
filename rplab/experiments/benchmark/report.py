"""The benchmark's report, drawn from its saved tables."""

from pathlib import Path

from rplab.experiments.studies import StudyFolder
from rplab.reporting import Report, Section, Table, mean_and_spread


def draw(folder: Path) -> Report:
    """The report of the benchmark in `folder`."""
    columns = {"final_f1": "Final F1", "forgetting": "Forgetting", "cpu_seconds": "CPU, s"}
    table = mean_and_spread(StudyFolder(folder).results, ["method"], columns)
    table = table.sort_values("Final F1", ascending=False)
    caption = "Mean ± standard deviation over the orders."
    return Report("Benchmark", [], [Section("Ranking", [Table("ranking", caption, table)])])
