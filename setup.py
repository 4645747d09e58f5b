"""Compiles the embedded engine with mypyc, and meanwhile the capture reader with Numba.

Neither has to succeed. The engine also runs uncompiled, and the reader compiles on first use.
"""

import os
import runpy
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext

PACKAGE = "rplab.simulations.embedded.stack"
FOLDER = Path(*PACKAGE.split("."))
STACK = runpy.run_path(str(FOLDER / "__init__.py"), {"__path__": []})
LIBRARY = STACK["LIBRARY"]


class BuildWithKernels(build):
    """Adds Numba's machine code for this computer to the package. Editable installs skip this."""

    def run(self) -> None:
        """Copy the source, then compile the copy."""
        self.run_command("build_py")
        command = [sys.executable, "-B", "-m", "rplab.cli.compiling"]
        with subprocess.Popen(command, cwd=self.build_lib):
            super().run()


class BuildIntoSubfolder(build_ext):
    """Puts the modules where the package looks for those that were built from this source."""

    def run(self) -> None:
        """Build, leaving no earlier build for a wheel to pick up."""
        for old in (self.build_lib / FOLDER).glob("_built_*/"):
            if old.name != LIBRARY:
                shutil.rmtree(old)
        super().run()

    def get_ext_filename(self, fullname: str) -> str:
        """Return a module's path, in the subfolder."""
        path = Path(super().get_ext_filename(fullname))
        return str(path.parent / LIBRARY / path.name)

    def copy_extensions_to_source(self) -> None:
        """In an editable install, replace every earlier build."""
        for old in FOLDER.glob("_built_*"):
            shutil.rmtree(old)
        if (built := self.build_lib / FOLDER / LIBRARY).is_dir():
            shutil.copytree(built, FOLDER / LIBRARY)


def extensions() -> list[Extension]:
    """Return the engine's extension modules, none of which has to build."""
    if os.environ.get("RPLAB_INTERPRET") == "1":
        return []
    from mypyc.build import mypycify

    # The top package names the whole API for type checkers, which would have mypyc check every
    # module and library. It reads a file without imports instead.
    shadow = [
        "--shadow-file",
        str(Path("rplab", "__init__.py")),
        str(FOLDER.parent / "__init__.py"),
    ]
    modules = mypycify(
        ["--cache-dir=build/mypy", *shadow, *map(str, STACK["SOURCES"])],
        opt_level="2",
        debug_level="0",
        group_name=f"{PACKAGE}.{LIBRARY}",
    )
    for module in modules:
        module.optional = True
    return modules


for stray in FOLDER.glob("*" + EXTENSION_SUFFIXES[0]):  # Python would prefer it to the source.
    stray.unlink()
setup(
    ext_modules=extensions(), cmdclass={"build": BuildWithKernels, "build_ext": BuildIntoSubfolder}
)
