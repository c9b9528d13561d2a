"""Turns a table from a TOML or JSON file into a frozen dataclass, or says which key is wrong and how."""

import dataclasses
import enum
import math
import types
import typing
from typing import Any, TypeVar

from mesh_core.base.errors import MeshError, suggest

T = TypeVar("T")
_WANTED = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}


def build(kind: type[T], table: object, where: str = "", base: T | None = None) -> T:
    """Keys that the table lacks come from `base`, or else from the defaults.

    A dataclass may have a `check` method, which raises ValueError about values of the right type.
    """
    if not isinstance(table, dict):
        raise MeshError(f"{where or 'the file'} must be a table of keys, not {table!r:.60}.")
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    hints = typing.get_type_hints(kind)
    values = {name: getattr(base, name) for name in fields} if base else {}
    for key, value in table.items():
        if key not in fields:
            hint = suggest(key, fields) or f" The keys here are: {', '.join(fields)}."
            raise MeshError(f"{_join(where, key)} is not a known key.{hint}")
        values[key] = _convert(hints[key], value, _join(where, key), values.get(key))
    for name, field in fields.items():
        if name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise MeshError(f"{_join(where, name)} is missing. Add it.")
    try:
        built = kind(**values)
        if callable(check := getattr(built, "check", None)):
            check()
    except ValueError as error:
        raise MeshError(f"{where}: {error}" if where else str(error)) from None
    return built


def _join(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key


def _convert(kind: Any, value: Any, where: str, base: Any = None) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any or (origin is types.UnionType and value is None):
        return value
    if origin is types.UnionType:
        return _convert(arguments[0], value, where, base)
    if dataclasses.is_dataclass(kind):
        return build(typing.cast(type, kind), value, where, base)
    if origin is tuple:
        if isinstance(value, list):
            return tuple(_convert(arguments[0], item, f"{where}[{n}]") for n, item in enumerate(value, 1))
        wanted = "a list in [brackets]"
    elif origin is dict:
        if isinstance(value, dict):
            return {key: _convert(arguments[1], item, _join(where, key)) for key, item in value.items()}
        wanted = "a table of keys"
    elif issubclass(kind, enum.Enum):
        if value in (choices := [member.value for member in kind]):
            return kind(value)
        wanted = "one of " + ", ".join(f'"{choice}"' for choice in choices)
    else:
        if type(value) is kind and kind is not float:
            return value
        if kind is float and type(value) in (int, float) and math.isfinite(value):
            return float(value)
        wanted = _WANTED[kind]
    raise MeshError(f"{where} must be {wanted}, not {value!r:.60}.")
