"""An editable install finds every file, and would hide one that a wheel lacks."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_file_of_the_package_is_declared_as_its_data():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    package, declared = ROOT / "rplab", set()
    for name, patterns in settings["package-data"].items():
        for pattern in patterns:
            folder = ROOT.joinpath(*name.split("."))
            declared.update(package.rglob(pattern) if name == "*" else folder.glob(pattern))
    files = (path for path in package.rglob("[!.]*") if path.is_file())
    built = ("__pycache__", "_built_", "_compiled")
    data = {path for path in files if not path.parent.name.startswith(built)}
    assert {path for path in data - declared if path.suffix != ".py"} == set()
