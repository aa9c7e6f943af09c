"""Builds each camera's config from its table and the shared tables."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from pipeline.config.credentials import Secret, is_mistyped_url, is_url, redact_parameters, split_credentials
from pipeline.config.schema import MAX_CAMERA_COUNT, MAX_NAME_BYTES, CameraConfig
from pipeline.config.tables import (
    Table,
    build_table,
    check_keys,
    get_element_key,
    get_table_fields,
    list_keys,
    require_table,
)
from pipeline.errors import UserError
from stages.counting.settings import CountingSettings
from stages.settings import SettingError

SHARED_TABLES = ("detector", "flow", "tracking", "events")
URL_SCHEMES = ("rtsp", "rtsps", "http", "https")
COUNTING_KEYS = tuple(get_table_fields(CountingSettings))  # Written directly in the camera table.


def get_default_name(source: str) -> str:
    """Return the host of a URL or the stem of a path, as a valid camera name."""
    if is_url(source):
        try:
            name = urlsplit(split_credentials(source)[0]).hostname or ""
        except ValueError:
            name = ""
    elif not source or is_mistyped_url(source):
        name = ""
    else:
        path = Path(source).resolve() if Path(source).name in ("", "..") else Path(source)
        name = path.name if path.is_dir() else path.stem
    name = "".join(character if character.isprintable() else "_" for character in name)
    name = name.encode()[: MAX_NAME_BYTES - 8].decode(errors="ignore")
    return name if name.strip(".") else "camera"


def assign_names(tables: list[Table]) -> None:
    """Give each table without a name a unique one, derived from its source."""
    names = {table["name"] for table in tables if isinstance(table.get("name"), str)}
    for table in tables:
        if "name" not in table and isinstance(source := table.get("source", ""), str):
            name = stem = get_default_name(source)
            suffix = 1
            while name in names:
                suffix += 1
                name = f"{stem}-{suffix}"
            names.add(name)
            table["name"] = name


def _separate_credentials(camera: CameraConfig) -> CameraConfig:
    """Return `camera` with the passwords of its URL moved out of `source`."""
    if not is_url(camera.source):
        if is_mistyped_url(camera.source):
            raise SettingError("source", "must start with a scheme and ://, such as rtsp://")
        return camera
    try:
        url, username, password = split_credentials(camera.source)
    except ValueError as error:
        raise SettingError("source", str(error)) from None
    try:
        parts = urlsplit(url)
        is_valid = bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise SettingError("source", "must be a URL with a host and a numeric port, such as rtsp://HOST:554/PATH")
    if parts.scheme not in URL_SCHEMES:
        raise SettingError("source", f"has the scheme {parts.scheme}; supported are {', '.join(URL_SCHEMES)}")
    if password and camera.password.value:
        raise SettingError("password", "is given twice: remove it from the URL")
    return replace(
        camera,
        source=redact_parameters(url),
        url=Secret(url),
        username=camera.username or username,
        password=Secret(password or camera.password.value),
    )


def _build_camera(table: Table, document: Table, prefix: str) -> CameraConfig:
    nested_keys = (key for table_type in (CameraConfig, CountingSettings) for key, _ in list_keys(table_type))
    check_keys(table, [*get_table_fields(CameraConfig), *COUNTING_KEYS], prefix, nested_keys)
    counting = build_table(CountingSettings, {key: table[key] for key in COUNTING_KEYS if key in table}, prefix)
    values = {key: value for key, value in table.items() if key not in COUNTING_KEYS}
    for name in SHARED_TABLES:
        values[name] = document.get(name, {}) | require_table(table.get(name, {}), prefix + name)
    if "timezone" in document:
        values.setdefault("timezone", document["timezone"])
    try:
        return _separate_credentials(build_table(CameraConfig, values, prefix, counting=counting))
    except SettingError as error:
        raise UserError(f"{prefix}{error.key} {error.problem}") from None


def build_cameras(tables: list[Table], document: Table) -> tuple[CameraConfig, ...]:
    """Return the cameras of `tables`, each with the shared tables of `document` as its defaults."""
    cameras: dict[str, CameraConfig] = {}
    for index, table in enumerate(tables):
        camera = _build_camera(table, document, get_element_key("camera", index, table) + ".")
        if camera.name in cameras:
            raise UserError(f"camera.name {camera.name!r} is used twice")
        cameras[camera.name] = camera
    return tuple(cameras.values())


def check_camera_count(camera_count: int) -> None:
    if camera_count > MAX_CAMERA_COUNT:
        raise UserError(f"{camera_count} cameras exceed the limit of {MAX_CAMERA_COUNT}")
