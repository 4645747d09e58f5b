"""The user's own Contiki-NG checkout, and the command that starts its Cooja."""

import os
import shlex
import zipfile
from dataclasses import dataclass
from pathlib import Path

from rplab.errors import RplabError

COOJA_JAR = Path("tools/cooja/build/libs/cooja.jar")
EXAMPLE = Path("examples/rpl-udp/rpl-udp-cooja.csc")

# Cooja loads firmware through Java's foreign function interface, a preview feature in Java 21.
JAVA = ("java", "-Xmx2g", "--enable-preview", "--enable-native-access=ALL-UNNAMED")
_MAIN_CLASS = "org/contikios/cooja/Main.class"
_CLASS_VERSION, _VERSION_OF_JAVA_0 = slice(6, 8), 44


@dataclass(frozen=True)
class Installation:
    """A checkout, and the words to which Cooja's own options are appended."""

    checkout: Path
    command: tuple[str, ...]

    @property
    def java(self) -> str:
        """The Java that built Cooja, in words."""
        try:
            with zipfile.ZipFile(self.checkout / COOJA_JAR) as jar:
                version = int.from_bytes(jar.read(_MAIN_CLASS)[_CLASS_VERSION])
        except (OSError, KeyError, zipfile.BadZipFile):
            return "the Java that built Cooja"
        return f"Java {version - _VERSION_OF_JAVA_0}"

    def command_for(self, csc: Path) -> list[str]:
        """Return the command that runs `csc` headless, with Cooja's logs beside it."""
        options = ["--no-gui", f"--contiki={self.checkout}", f"--logdir={csc.parent}"]
        return [*self.command, *options, str(csc)]


def find_installation() -> Installation:
    """Read `CONTIKI_NG` and `RPLAB_COOJA_COMMAND`. Nothing is downloaded or built."""
    if os.name != "posix":
        raise RplabError("Cooja needs Linux or macOS: on Windows, run rplab in WSL")
    named = os.environ.get("CONTIKI_NG")
    if not named:
        raise RplabError(
            "CONTIKI_NG is not set: set it to your Contiki-NG checkout (5.0 or later, with its "
            "Cooja built)"
        )
    checkout = Path(named).expanduser().resolve()
    if not checkout.is_dir():
        raise RplabError(f"CONTIKI_NG names {named}, which is not a folder")
    return Installation(checkout, _users_command() or _default_command(checkout))


def _users_command() -> tuple[str, ...]:
    try:
        return tuple(shlex.split(os.environ.get("RPLAB_COOJA_COMMAND", "")))
    except ValueError as error:
        raise RplabError(f"RPLAB_COOJA_COMMAND can't be split into words: {error}") from error


def _default_command(checkout: Path) -> tuple[str, ...]:
    jar = checkout / COOJA_JAR
    if not jar.is_file():
        raise RplabError(
            f"there is no {jar}: build Cooja as tools/cooja/README.md in the checkout describes, "
            "or set RPLAB_COOJA_COMMAND to the command that starts it"
        )
    return (*JAVA, "-jar", str(jar))
