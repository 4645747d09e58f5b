"""Compiles the embedded engine with mypyc. Without a C compiler, rplab installs uncompiled."""

import os
import runpy
from pathlib import Path

from setuptools import Extension, setup

PACKAGE = "rplab.simulations.embedded.stack"


def extensions() -> list[Extension]:
    """Return the engine's extension modules, none of which has to build."""
    if os.environ.get("RPLAB_INTERPRET") == "1":
        return []
    from mypyc.build import mypycify

    folder = Path(*PACKAGE.split("."))
    stack = runpy.run_path(str(folder / "__init__.py"))
    for library in folder.glob("_built_*"):
        if not library.name.startswith(stack["LIBRARY"]):
            library.unlink()
    modules = mypycify(
        ["--cache-dir=build/mypy", *map(str, stack["SOURCES"])],
        opt_level="2",
        debug_level="0",
        group_name=f"{PACKAGE}.{stack['LIBRARY']}",
    )
    for module in modules:
        module.optional = True
    return modules


setup(ext_modules=extensions())
