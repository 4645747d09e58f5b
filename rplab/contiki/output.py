"""Reads what Cooja prints: our script's reports, and the cause of a failure."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

_REPORT = re.compile(r"rplab: (\{.*\})\s*$")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LOG_PREFIX = re.compile(r"^(ERROR|WARN|INFO) +\[[^]]*\] \[[^]]*\] - ")
_CAUSE = re.compile(
    r"^ERROR |^Error\b|Exception in thread|^Caused by|^\s*([a-z]+\.)+\w+(Exception|Error)\b"
    r"|\berror:|undefined reference|\*\*\* |^# +SIG[A-Z]+"
)
_NOISE = re.compile(r"^\s*(at |\.\.\. \d+ |$)|TEST .* FAILED|Failed tests:|% completed")
_UNCAUGHT = re.compile(r'Exception in thread "([^"]*)"')
_WRONG_JAVA = re.compile(
    r"UnsupportedClassVersionError|Unrecognized option: --enable-"
    r"|(NoSuchMethodError|NoSuchFieldError|NoClassDefFoundError)\b.*java.lang.foreign"
)
_MAX_CAUSES = 3
_MAX_LENGTH = 300


def lines_of(chunks: Iterable[bytes]) -> Iterator[str]:
    """Split Cooja's output into lines, without colours."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from map(_text, lines)
    if rest:
        yield _text(rest)


def report_in(line: str) -> dict[str, Any] | None:
    """Return the script's report, if this line is one."""
    match = _REPORT.search(line)
    return json.loads(match[1]) if match else None


def dead_thread_in(line: str) -> str | None:
    """Return the name of a Java thread, if this line says that an exception has ended it."""
    match = _UNCAUGHT.search(line)
    return match[1] if match else None


def is_wrong_java(lines: Iterable[str]) -> bool:
    """Whether Cooja failed because another Java built it than the one that runs it."""
    return any(map(_WRONG_JAVA.search, lines))


def cause_in(lines: Iterable[str]) -> str:
    """Return the first errors that Cooja, Java or the compiler gave, or else the last lines."""
    telling = [line for line in lines if not _NOISE.search(line)]
    errors = list(dict.fromkeys(line for line in telling if _CAUSE.search(line)))
    chosen = errors[:_MAX_CAUSES] or telling[-_MAX_CAUSES:]
    causes = [_LOG_PREFIX.sub("", line).strip()[:_MAX_LENGTH] for line in chosen]
    return "; ".join(causes) or "it printed nothing"


def _text(line: bytes) -> str:
    return _COLOUR.sub("", line.decode(errors="replace")).rstrip()
