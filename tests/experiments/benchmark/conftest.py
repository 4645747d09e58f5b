import numpy as np
import pandas as pd
import pytest

TASKS = ("flood", "rank", "version")


@pytest.fixture(scope="session")
def write_run():
    def write(path, column, seed, rows=120):
        """The attack raises one column, in a third of the rows, at no fixed time."""
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])
        label = (rng.random(rows) < 1 / 3) & (column is not None)
        table.iloc[label, column or 0] += 3
        path.parent.mkdir(parents=True, exist_ok=True)
        table.assign(label=label.astype(int)).to_csv(path, index=False)

    return write


@pytest.fixture(scope="session")
def tasks(tmp_path_factory, write_run):
    """A folder with a folder of five runs for each of three attacks."""
    folder = tmp_path_factory.mktemp("tasks")
    for column, task in enumerate(TASKS):
        for run in range(5):
            write_run(folder / task / f"{run}.csv", column, [1, column, run])
    return folder
