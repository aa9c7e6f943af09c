"""Applies command-line sources and options to the parsed TOML document."""

import os
from collections.abc import Sequence
from copy import deepcopy
from datetime import datetime
from typing import Any

from pipeline.config.cameras import SHARED_TABLES, get_default_name
from pipeline.config.credentials import is_url, redact_parameters, split_credentials
from pipeline.config.tables import OverrideText, Table, require_table_array
from pipeline.errors import UserError

_CREDENTIAL_KEYS = ("username", "password", "password_env", "password_file")
_SOURCE_KEYS = ("name", "start_time", *_CREDENTIAL_KEYS)  # Another source does not inherit these.


def _get_source_identity(source: str) -> str:
    """Return a text that is equal for two spellings of a source, with or without credentials."""
    if not is_url(source):
        return os.path.realpath(source)
    try:
        return redact_parameters(split_credentials(source)[0])
    except ValueError:
        return source


def _create_camera_table(source: str, tables: list[Table], tables_by_source: dict[str, Table]) -> Table:
    if not source:
        raise UserError("a source on the command line is empty")
    if table := tables_by_source.pop(_get_source_identity(source), None):
        if not is_url(source) or source == _get_source_identity(source):
            return deepcopy(table)
        replaced_keys = _CREDENTIAL_KEYS if "@" in source else ()
        return {key: deepcopy(value) for key, value in table.items() if key not in replaced_keys} | {"source": source}
    name = get_default_name(source)
    templates = [table for table in tables if table.get("name") == name or len(tables) == 1]
    template = deepcopy(templates[0]) if templates else {}
    return {key: value for key, value in template.items() if key not in _SOURCE_KEYS} | {"source": source}


def create_camera_tables(sources: Sequence[str], tables: list[Table]) -> list[Table]:
    """Return one table per source, based on the one of `tables` with that source or name, or on the only one."""
    tables_by_source = {_get_source_identity(str(table.get("source"))): table for table in tables}
    return [_create_camera_table(source, tables, tables_by_source) for source in sources]


def _select_element(tables: list[Any], path: str, key: str) -> tuple[Table, str]:
    """Return the table whose name or index starts the dotted `path`, and the rest of `path`."""
    require_table_array(tables, key)
    names = {str(index): table for index, table in enumerate(tables)}
    names |= {str(table["name"]): table for table in tables if "name" in table}
    for name in sorted(names, key=len, reverse=True):  # A name may contain dots.
        if path.startswith(f"{name}."):
            return names[name], path.removeprefix(f"{name}.")
    known_names = ", ".join(str(table["name"]) for table in tables if "name" in table) or "none"
    raise UserError(f"--set {key} must name one of the tables in the array; names: {known_names}")


def apply_override(document: Table, override: str) -> None:
    """Apply one `--set KEY=VALUE`."""
    key, separator, value = (part.strip() for part in override.partition("="))
    if not separator or not key:
        raise UserError("--set takes KEY=VALUE, such as detector.model=published")
    table, path = document, key
    while "." in path:
        name, _, path = path.partition(".")
        child = table.setdefault(name, {})
        if isinstance(child, list):
            child, path = _select_element(child, path, key)
        if not isinstance(child, dict):
            raise UserError(f"--set {key}: {name} is not a table")
        table = child
    table[path] = OverrideText(value)
    # The command line outranks the file, so a shared key also replaces the value in each camera's own table.
    if key == "timezone" or key.partition(".")[0] in SHARED_TABLES:
        for camera in require_table_array(document["camera"], "camera"):
            camera_table = camera if table is document else camera.get(key.partition(".")[0])
            if isinstance(camera_table, dict) and not isinstance(camera_table.get(path), OverrideText):
                camera_table.pop(path, None)


def _parse_line(line: str) -> Table:
    name, _, coordinates = line.rpartition("=")
    try:
        x0, y0, x1, y1 = map(float, coordinates.split(","))
    except ValueError:
        name = ""
    if not name:
        raise UserError(f"--line takes NAME=X0,Y0,X1,Y1 in fractions of the frame; got {line!r}")
    return {"name": name, "points": [[x0, y0], [x1, y1]]}


def apply_lines(tables: list[Table], lines: Sequence[str]) -> None:
    """Add each `--line` to every camera, replacing a line of the same name."""
    new_lines = [_parse_line(line) for line in lines]
    new_names = [line["name"] for line in new_lines]
    for table in tables if lines else ():
        old_lines = require_table_array(table.get("lines", []), "camera.lines")
        table["lines"] = [line for line in old_lines if line.get("name") not in new_names] + deepcopy(new_lines)


def parse_start_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise UserError(f"--start-time must be ISO 8601, such as 2026-05-04T07:00:00+02:00; got {text!r}") from None
