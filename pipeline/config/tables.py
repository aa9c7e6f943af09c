"""Builds settings dataclasses from TOML tables, with errors that name the key."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from datetime import datetime
from types import UnionType
from typing import Any, TypeAliasType, get_args, get_origin

import msgspec

from pipeline.config.credentials import Secret
from pipeline.errors import UserError
from stages.settings import SettingError

type Table = dict[str, Any]


class OverrideText(str):
    """The VALUE of `--set KEY=VALUE`, whose type depends on the key."""

    def parse_value(self, is_text_key: bool) -> Any:
        try:
            value = tomllib.loads(f"value = {self}")["value"]
        except tomllib.TOMLDecodeError, RecursionError:
            return {"True": True, "False": False}.get(self, str(self))
        return str(self) if is_text_key and not isinstance(value, str) else value


def get_table_fields(table_type: type) -> dict[str, Field[Any]]:
    """Return the fields of a dataclass that users may set, by key."""
    return {field.name: field for field in fields(table_type) if field.init and not field.metadata.get("is_derived")}


def get_value_type(annotation: Any) -> Any:
    """Return `annotation` without aliases and without None, which TOML cannot express."""
    if isinstance(annotation, TypeAliasType):
        return get_value_type(annotation.__value__)
    if isinstance(annotation, UnionType):
        members = [member for member in get_args(annotation) if member is not type(None)]
        return get_value_type(members[0]) if len(members) == 1 else annotation
    return annotation


def _get_element_table_type(value_type: Any) -> type | None:
    """Return T if `value_type` is `tuple[T, ...]` of a dataclass T: an array of tables."""
    if get_origin(value_type) is tuple and is_dataclass(element_type := get_args(value_type)[0]):
        return element_type if isinstance(element_type, type) else None
    return None


def list_keys(table_type: type, prefix: str = "") -> Iterator[tuple[str, Field[Any]]]:
    """Yield the dotted key and the field of every value in a table and in its nested tables."""
    for name, field in get_table_fields(table_type).items():
        value_type = get_value_type(field.type)
        nested_type = value_type if is_dataclass(value_type) else _get_element_table_type(value_type)
        if isinstance(nested_type, type):
            yield from list_keys(nested_type, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def find_nearest(name: str, candidates: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), list(candidates), n=1, cutoff=0.7)), None)


def check_keys(table: Table, keys: Iterable[str], prefix: str, nested_keys: Iterable[str] = ()) -> None:
    """Refuse a key of `table` that is not in `keys`, and suggest the nearest of `keys` or `nested_keys`."""
    keys = list(keys)
    for name in table:
        if name not in keys:
            candidates = {key.rpartition(".")[2]: key for key in [*nested_keys][::-1] + keys}
            nearest = find_nearest(name, candidates)
            hint = f"did you mean {prefix}{candidates[nearest]}?" if nearest else f"valid keys: {', '.join(keys)}"
            raise UserError(f"unknown key {prefix}{name if name.isprintable() else repr(name)}; {hint}")


def require_table(value: Any, key: str) -> Table:
    if not isinstance(value, dict):
        hint = ", with single brackets" if isinstance(value, list) else ""
        raise UserError(f"{key} must be a table{hint}")
    return value


def require_table_array(value: Any, key: str) -> list[Table]:
    if not isinstance(value, list) or not all(isinstance(element, dict) for element in value):
        raise UserError(f"{key} must be an array of tables, with double brackets")
    return value


def get_element_key(key: str, index: int, table: Table) -> str:
    """Return the dotted key of one table of an array: by its name if it has one."""
    name = table.get("name")
    return f"{key}.{name if isinstance(name, str) and name and name.isprintable() else index}"


def convert_value(value: Any, annotation: Any, key: str) -> Any:
    """Return a TOML value as the type `annotation`."""
    value_type = get_value_type(annotation)
    if isinstance(value, OverrideText):
        value = value.parse_value(is_text_key=value_type in (str, Secret))
    if is_dataclass(value_type) and isinstance(value_type, type):
        return build_table(value_type, require_table(value, key), f"{key}.")
    if element_type := _get_element_table_type(value_type):
        tables = enumerate(require_table_array(value, key))
        return tuple(build_table(element_type, table, f"{get_element_key(key, i, table)}.") for i, table in tables)
    if value_type in (str, Secret):
        if not isinstance(value, str):  # The value is not shown because it may be a password.
            raise UserError(f"{key} must be text in quotes")
        return value_type(value)
    if value_type in (bool, int, float):  # The dataclass validates these.
        return float(value) if value_type is float and type(value) is int and abs(value) < 2**63 else value
    try:
        if value_type is datetime:
            return datetime.fromisoformat(str(value))
        return msgspec.convert(value, value_type)
    except msgspec.ValidationError as error:
        raise UserError(f"{key} is invalid: {str(error).replace('`', '').replace('$', key)}") from None
    except ValueError:
        raise UserError(f"{key} must be an ISO 8601 date and time; got {value!r}") from None


def build_table[T](table_type: type[T], table: Table, prefix: str = "", **derived_values: Any) -> T:
    """Return the dataclass `table_type` with the values of `table`. `prefix` precedes each key in errors."""
    table_fields = get_table_fields(table_type)
    check_keys(table, table_fields, prefix, (key for key, _ in list_keys(table_type)))
    for name, field in table_fields.items():
        if name not in table and field.default is MISSING and field.default_factory is MISSING:
            raise UserError(f"{prefix}{name} is missing")
    values = {name: convert_value(value, table_fields[name].type, prefix + name) for name, value in table.items()}
    try:
        return table_type(**values | derived_values)
    except SettingError as error:
        raise UserError(f"{prefix}{error.key} {error.problem}") from None
