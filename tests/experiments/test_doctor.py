import pytest

from rplab.experiments import doctor
from rplab.experiments.doctor import Framework


@pytest.fixture(autouse=True)
def small_computer(tmp_path, monkeypatch):
    (tmp_path / "sound.py").write_text("__version__ = '1.2'")
    (tmp_path / "broken.py").write_text("raise OSError('libomp not found')")
    (tmp_path / "crashing.py").write_text("import os; os._exit(139)")
    (tmp_path / "torch.py").write_text("class version: cuda = None")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("CONTIKI_NG", raising=False)
    frameworks = {name: Framework(name, "A model") for name in ("sound", "broken", "crashing")}
    frameworks["optional"] = Framework("not_installed", "--scheduler", "cluster")
    monkeypatch.setattr(doctor, "FRAMEWORKS", frameworks)


def test_each_finding_says_what_to_do():
    findings = {finding.name: finding for finding in doctor.examine()}
    assert {name for name in findings if findings[name].usable} == {"embedded", "sound"}
    assert findings["sound"].detail == "1.2"
    assert "CONTIKI_NG is not set" in findings["cooja"].detail
    assert "libomp not found" in findings["broken"].detail
    assert "status 139" in findings["crashing"].detail
    assert "pip install '.[cluster]'" in findings["optional"].detail
    assert "install a CUDA build" in findings["cuda"].detail


def test_the_command_succeeds_whatever_is_missing(cli):
    result = cli("doctor")
    assert result.code == 0
    rows = [line.split()[:3] for line in result.out.splitlines()]
    assert ["engine", "embedded", "yes"] in rows
    assert ["engine", "docker", "no"] in rows
