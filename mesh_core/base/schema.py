"""Turns a table from a TOML or JSON file into a frozen dataclass, or says which key is wrong and how."""

import dataclasses
import enum
import functools
import sys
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
    fields, hints = _fields(typing.cast(type, kind))
    values = {name: getattr(base, name) for name in fields} if base else {}
    for key, value in table.items():
        if key not in fields:
            hint = suggest(key, fields) or f" The keys here are: {', '.join(fields)}."
            raise MeshError(f"{_join(where, key)} is not a known key.{hint}")
        values[key] = _convert(hints[key], value, _join(where, key), values.get(key))
    for name, field in fields.items():
        has_default = field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
        if name not in values and not has_default:
            raise MeshError(f"{_join(where, name)} is missing. Add it.")
    try:
        built = kind(**values)
        if callable(check := getattr(built, "check", None)):
            check()
    except ValueError as error:
        raise MeshError(f"{where}: {error}" if where else str(error)) from None
    return built


def build_known(kind: type[T], table: object) -> T:
    """As `build`, but passing over unknown keys at any depth, which a later release may have added."""
    return build(kind, _known_part(kind, table))


def to_table(value: Any, old: Any = None) -> Any:
    """A dataclass as JSON has it, with the keys of `old`, its earlier table, that `build_known` passes over.

    A dataclass in a tuple is matched with its earlier table by the field that it names as its `KEY`.
    """
    earlier = old if isinstance(old, dict) else {}
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return earlier | {name: to_table(getattr(value, name), earlier.get(name)) for name in names}
    if isinstance(value, dict):
        return {key: to_table(item, earlier.get(key)) for key, item in value.items()}
    if isinstance(value, tuple):
        if value and isinstance(old, list) and (key := getattr(value[0], "KEY", "")):
            by_key = {key_of(row, key): row for row in old}
            return [to_table(item, by_key.get(getattr(item, key))) for item in value]
        return [to_table(item) for item in value]
    return value


def key_of(row: object, key: str) -> str | None:
    """The text that a stored row has under a key, if it is a table and has any."""
    value = row.get(key) if isinstance(row, dict) else None
    return value if isinstance(value, str) else None


@functools.cache
def _fields(kind: type) -> tuple[dict[str, dataclasses.Field[Any]], dict[str, Any]]:
    return {field.name: field for field in dataclasses.fields(kind)}, typing.get_type_hints(kind)


def _known_part(kind: Any, value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return _known_part(arguments[0], value)
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        fields, hints = _fields(typing.cast(type, kind))
        return {name: _known_part(hints[name], value[name]) for name in fields if name in value}
    if origin is dict and isinstance(value, dict):
        return {key: _known_part(arguments[1], item) for key, item in value.items()}
    if origin is tuple and isinstance(value, list):
        return [_known_part(arguments[0], item) for item in value]
    return value


def _join(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key


def _convert(kind: Any, value: Any, where: str, base: Any = None) -> Any:
    if type(value) is kind and kind in (str, int, bool):  # most values are, and need none of what follows
        return value
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any or (origin is types.UnionType and value is None):
        return value
    if origin is types.UnionType:
        return _convert(arguments[0], value, where, base)
    if dataclasses.is_dataclass(kind):
        return build(typing.cast(type, kind), value, where, base)
    if origin is tuple:
        if isinstance(value, list):
            return tuple(_convert(arguments[0], item, f"{where}[{place}]") for place, item in enumerate(value, 1))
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
        if kind is float and type(value) in (int, float) and abs(value) <= sys.float_info.max:
            return float(value)
        wanted = _WANTED[kind]
    raise MeshError(f"{where} must be {wanted}, not {value!r:.60}.")
