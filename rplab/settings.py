"""The base of all settings: frozen, strict about names, with one-line errors."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from rplab.errors import LIKENESS, RplabError

Device = Annotated[str, Field(description="cpu, cuda, cuda:N, or auto for CUDA where present.")]

# Pydantic's names for a value of the wrong shape, and what to tell someone who writes TOML.
_SHAPES = {
    "tuple_type": "a list (a list of tables has double brackets, [[...]])",
    "dict_type": "a table (which has single brackets, [...])",
    "model_type": "a table",
    "model_attributes_type": "a table",
    "union_tag_not_found": "a table that names its action",
}


def readable_format(readable: int) -> AfterValidator:
    """Annotate a stored file's `format` with this to refuse any other number."""

    def check(number: int) -> int:
        if number != readable:
            raise ValueError(f"this rplab reads format {readable}, not {number}; upgrade rplab")
        return number

    return AfterValidator(check)


class StrictModel(BaseModel):
    """An immutable group of settings that refuses unknown names and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _as_people_write(cls, values: Any) -> Any:
        """Let people write `MRHOF` or `RPL-Lite`, but don't read `on = true` as one second."""
        if not isinstance(values, dict):
            return values
        values, fields = dict(values), cls.model_fields
        for name, value in values.items():
            kind = fields[name].annotation if name in fields else None
            if isinstance(value, str) and get_origin(kind) is Literal:
                values[name] = value.strip().lower()
            elif isinstance(value, bool):
                kinds = list(_types_in(kind))
                if bool not in kinds and (int in kinds or float in kinds):
                    raise ValueError(f"{name} must be a number, not {str(value).lower()}")
        return values

    @classmethod
    def parse(cls, values: Any, where: str, also: Iterable[str] = ()) -> Self:
        """Validate `values`, or raise an `RplabError` that starts with `where`.

        `also` holds other dotted names that the user could have meant by an unknown one.
        """
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise RplabError(f"{where}: {_explain(error, [*cls.names(), *also])}") from None

    @classmethod
    def names(cls) -> Iterator[str]:
        """Yield every setting's dotted name, such as `radio` and `radio.tx_range`."""
        for name, field in cls.model_fields.items():
            yield name
            for kind in _types_in(field.annotation):
                if isinstance(kind, type) and issubclass(kind, StrictModel):
                    yield from (f"{name}.{inner}" for inner in kind.names())


class Options(StrictModel):
    """A command's options, which users also construct. Attribute docstrings are their help."""

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            cause = _explain(error, list(self.names()))
            raise RplabError(f"Check the options: {cause}") from None

    def changed(self, **values: Any) -> Self:
        """A copy with these values, which are checked too."""
        return type(self)(**(dict(self) | values))


# Set only now, for its subclasses: reading a class's source takes 14 ms the first time.
Options.model_config["use_attribute_docstrings"] = True


def _types_in(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)


def _explain(error: ValidationError, names: list[str]) -> str:
    # A value that may have several types fails once for each: the one that it has says most.
    problems = error.errors()
    rivals = (other for other in problems if other["loc"][:1] == problems[0]["loc"][:1])
    problem = min(rivals, key=lambda other: other["type"] == "int_type")
    kind, value = problem["type"], problem["input"]

    name, table = "", ""  # as in `attackers[0].start`, and in `attackers.start.`
    for step in problem["loc"]:
        if isinstance(step, int):
            name += f"[{step}]"
        elif table + step in names:  # Any other step is unknown, or names one type of several.
            name, table = f"{name}.{step}", f"{table}{step}."
    if kind == "extra_forbidden":
        unknown = str(problem["loc"][-1])
        return f"unknown setting {f'{name}.{unknown}'[1:]!r}; {_suggest(unknown, table, names)}"
    name = name.lstrip(".")
    if kind == "missing":
        return f"{name} is missing"
    if kind in _SHAPES:
        return f"{name or 'it'} must be {_SHAPES[kind]}, not {value!r:.60}"
    if kind == "value_error":
        cause = str(problem["ctx"]["error"])
    else:
        cause = problem["msg"][0].lower() + problem["msg"][1:]
        cause += "" if ", not " in cause else f", not {value!r:.60}"
    return f"{name}: {cause}" if name else cause


def _suggest(unknown: str, table: str, names: list[str]) -> str:
    """Name its plural, the same setting in another table, or the nearest or all in this one."""
    parts = [name.rpartition(".") for name in dict.fromkeys(names)]
    beside = [last for outer, dot, last in parts if outer + dot == table]
    elsewhere = ["".join(part) for part in parts if part[-1] == unknown]
    plural = [name for name in beside if name == f"{unknown}s"]
    if close := plural or elsewhere or get_close_matches(unknown, beside, 1, LIKENESS):
        return f"did you mean {min(close, key=lambda name: (name.count('.'), len(name)))!r}?"
    return f"there are: {', '.join(beside) or 'none'}"
