"""The Python reference has every public name, and agrees with the code."""

import dataclasses
import inspect
import re
import typing
from pathlib import Path

import pytest

import rplab

PAGE = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^### (\w+)\n(.*?)(?=^##|\Z)", PAGE, re.S | re.M))
COMMON = re.search(r"^## Common options\n(.*?)^## ", PAGE, re.S | re.M)[1]


def quoted(text):
    return set(re.findall(r"`(\w+)`", text))


def signature_of(function):
    """As the page writes it: without annotations, and with `...` for a default function."""
    real = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in real.parameters.values()]
    return re.sub(r"<function .*? at \w+>", "...", str(inspect.Signature(bare))).replace("'", '"')


def fields_returned_by(function):
    returned = function.__annotations__["return"]
    if isinstance(returned, str):
        returned = function.__globals__.get(returned)
    kinds = filter(dataclasses.is_dataclass, (returned, *typing.get_args(returned)))
    return {field.name for kind in kinds for field in dataclasses.fields(kind)}


def check_function(name, function, text):
    written = " ".join(re.search(r"```py\n(.*?)```", text, re.S)[1].split())
    assert written == f"rplab.{name}{signature_of(function)}"
    wanted = {*inspect.signature(function).parameters, *fields_returned_by(function)}
    assert not wanted - quoted(text) - quoted(COMMON), "these aren't explained"


def check_class(kind, text):
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", text, re.M))
    members = dict(re.findall(r"`(\w+)(\(.*?\))?`", first_cells))
    assert set(getattr(kind, "__abstractmethods__", ())) <= set(members)
    for member, arguments in members.items():
        assert hasattr(kind, member) or member in kind.__annotations__
        if arguments:
            real = inspect.signature(getattr(kind, member)).parameters
            assert re.findall(r"\w+", arguments) == [one for one in real if one != "self"], member


def test_every_public_name_has_a_section_and_nothing_else_has():
    assert sorted(SECTIONS) == sorted(rplab.__all__)


@pytest.mark.parametrize("name", rplab.__all__)
def test_a_section_agrees_with_the_code(name):
    public, text = getattr(rplab, name), SECTIONS[name]
    if inspect.isfunction(public):
        check_function(name, public, text)
    elif inspect.isclass(public):
        check_class(public, text)
    else:
        assert ("registry" in text) == hasattr(public, "register")
