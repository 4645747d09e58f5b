"""The error that users are meant to read, and the parts that its messages share."""

from collections.abc import Sequence

LIKENESS = 0.7  # of a misspelt name to the one that is suggested for it


class RplabError(Exception):
    """Bad input or a missing prerequisite. The message names the cause and, if it can, the fix."""


def missing_extra(extra: str, purpose: str) -> RplabError:
    """The error for an optional dependency, with the line that installs it."""
    return RplabError(
        f"{purpose} needs the '{extra}' extra. In rplab's checkout, run: pip install '.[{extra}]'"
    )


def check_format(source: object, found: object, readable: int) -> None:
    """Refuse something stored in a format that this release doesn't read."""
    if found != readable:
        raise RplabError(
            f"{source} has format {found}, and this rplab reads format {readable}. Upgrade rplab."
        )


def listed(names: Sequence[str], most: int = 40) -> str:
    """Names for a message, cut short after ``most``."""
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 run" or "2,000 runs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
