"""Reads the config file, applies the command line to it and validates the result."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypedDict, Unpack

from pipeline.config.cameras import assign_names, build_cameras, check_camera_count
from pipeline.config.credentials import is_mistyped_url, is_url
from pipeline.config.overrides import apply_lines, apply_override, create_camera_tables, parse_start_time
from pipeline.config.schema import Config
from pipeline.config.tables import Table, build_table, check_keys, get_table_fields, list_keys, require_table_array
from pipeline.errors import UserError

MAX_CONFIG_BYTES = 4 * 2**20


class CommandLine(TypedDict, total=False):
    """The arguments and options that amend a config."""

    sources: Sequence[str]
    overrides: Sequence[str]
    lines: Sequence[str]
    realtime: bool
    loop: bool
    start_time: datetime | str | None


def read_config_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"the config {path} is not UTF-8 text; save it with the encoding UTF-8") from None
    if len(text) > MAX_CONFIG_BYTES:
        raise UserError(f"the config {path} exceeds the limit of {MAX_CONFIG_BYTES // 2**20} MiB")
    return text


def _parse_toml(text: str, path: Path | None) -> Table:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UserError(f"{path or 'the config'} is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1]  # Not shown: it may hold a password.
        hint = ""
        if "\\" in line:
            hint = "; put text with backslashes in single quotes"
        elif set(line) & set("“”„‘’\xa0"):
            hint = "; replace typographic quotes and no-break spaces with plain ones"
        raise UserError(f"{path or 'the config'} is not valid TOML: {error}{hint}") from None


def _resolve_path(value: str, key: str, directory: Path) -> str:
    if any(character < " " for character in value):
        raise UserError(f"{key} contains a control character; put a path with backslashes in single quotes")
    if not os.path.lexists(directory / value):
        value = os.path.expandvars(value)
        value = value.replace("\\", "/")  # The separator of a config written on Windows.
    return str(Path(value).expanduser() if value.startswith("~/") else directory / value)


def _resolve_paths(table: Table, directory: Path, prefix: str = "") -> None:
    """Make the relative paths in `table` relative to `directory`, which holds the config."""
    for key, value in table.items():
        if isinstance(value, str):
            is_path_key = key in ("output", "source") or key.endswith("_file")
            if is_path_key and value and not is_url(value) and not is_mistyped_url(value):
                table[key] = _resolve_path(value, prefix + key, directory)
        elif not prefix:
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, dict):
                    _resolve_paths(child, directory, f"{key}.")


def _select_cameras(document: Table, sources: Sequence[str]) -> list[Table]:
    tables = require_table_array(document.get("camera", []), "camera")
    check_camera_count(len(sources or tables))
    tables = create_camera_tables(sources, tables) if sources else tables
    assign_names(tables)
    return tables


def parse_config(text: str, path: Path | None = None, **command_line: Unpack[CommandLine]) -> Config:
    """Validate `text` as if it were the file `path`. No source needs to exist, or to be set."""
    document = _parse_toml(text, path)
    if path:
        _resolve_paths(document, path.absolute().parent)
    tables = document["camera"] = _select_cameras(document, command_line.get("sources", ()))
    apply_lines(tables, command_line.get("lines", ()))
    start_time = command_line.get("start_time")
    options = {
        "realtime": command_line.get("realtime"),
        "loop": command_line.get("loop"),
        "start_time": parse_start_time(start_time) if isinstance(start_time, str) else start_time,
    }
    for table in tables:
        table.update({key: value for key, value in options.items() if value})
    for override in command_line.get("overrides", ()):
        apply_override(document, override)
    check_keys(document, [*get_table_fields(Config), "camera"], "", (key for key, _ in list_keys(Config)))
    tables = require_table_array(document.pop("camera"), "camera")
    config = build_table(Config, document, path=path)
    return replace(config, cameras=build_cameras(tables, document))


def load_config(path: Path | None, **command_line: Unpack[CommandLine]) -> Config:
    """Return the config in the file `path`, or the defaults, amended by `command_line`."""
    return parse_config(read_config_text(path) if path else "", path, **command_line)
