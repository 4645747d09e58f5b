"""The error that users are meant to read."""


class RplabError(Exception):
    """Bad input or a missing prerequisite. The message names the cause and, if it can, the fix."""


def missing_extra(extra: str, purpose: str) -> RplabError:
    """The error for an optional dependency, with the line that installs it."""
    return RplabError(
        f"{purpose} needs the '{extra}' extra. In rplab's checkout, run: pip install '.[{extra}]'"
    )
