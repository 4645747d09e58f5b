from rplab.outputs import atomic_folder
from rplab.paths import fingerprint


def test_a_studys_results_are_no_part_of_the_data_that_they_are_kept_with(tmp_path):
    def write(name, kind):
        with atomic_folder(tmp_path / name, kind, {}) as staged:
            (staged / "file").touch()
        return fingerprint([tmp_path], "study")

    before = write("run-1", "simulation")
    assert write("results", "study") == before
    assert write("run-2", "simulation") != before
