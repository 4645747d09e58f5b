"""The base of every scenario setting: frozen, strict about names, with one-line errors."""

from difflib import get_close_matches
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from rplab.errors import RplabError


class Settings(BaseModel):
    """An immutable group of settings that refuses unknown names and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _ignore_case_of_choices(cls, values: Any) -> Any:
        """Let people write `MRHOF` or `RPL-Lite`."""
        if not isinstance(values, dict):
            return values
        return values | {
            name: values[name].strip().lower()
            for name, field in cls.model_fields.items()
            if get_origin(field.annotation) is Literal and isinstance(values.get(name), str)
        }

    @classmethod
    def parse(cls, values: Any, where: str) -> Self:
        """Validate `values`, or raise an `RplabError` that starts with `where`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise RplabError(f"{where}: {cls._explain(error)}") from None

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        first = error.errors()[0]
        path = first["loc"]
        name = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path).lstrip(".")
        if first["type"] == "extra_forbidden":
            known = cls._names_beside(path)
            if close := get_close_matches(str(path[-1]), known, n=1):
                return f"unknown setting {name!r}; did you mean {close[0]!r}?"
            return f"unknown setting {name!r}" + f"; there are: {', '.join(known)}" * bool(known)
        if first["type"] == "missing":
            return f"{name} is missing"
        if first["type"] == "value_error":
            cause = str(first["ctx"]["error"])
        else:
            cause = f"{first['msg'][0].lower()}{first['msg'][1:]}, not {first['input']!r:.60}"
        return f"{name}: {cause}" if name else cause

    @classmethod
    def _names_beside(cls, path: tuple[int | str, ...]) -> list[str]:
        """Return the valid names in the table that holds the setting at `path`."""
        path = tuple(step for step in path if isinstance(step, str))
        if len(path) == 1:
            return list(cls.model_fields)
        field = cls.model_fields.get(str(path[0]))
        for kind in (field.annotation, *get_args(field.annotation)) if field else ():
            if isinstance(kind, type) and issubclass(kind, Settings):
                return kind._names_beside(path[1:])
        return []
