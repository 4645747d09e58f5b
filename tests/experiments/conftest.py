import pytest

from rplab.experiments import studies


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing the page takes longer than the rest."""
    monkeypatch.setattr(studies, "write_report", lambda report, folder: None)
