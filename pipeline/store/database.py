"""Opens the database of an output directory and checks its schema version."""

import sqlite3
from contextlib import ExitStack
from pathlib import Path

from pipeline.errors import UserError

DATABASE_NAME = "liac.sqlite3"
SCHEMA_VERSION = 1
WAL_SIZE_LIMIT_BYTES = 16 << 20


def get_camera_directory(output_directory: Path, camera_name: str) -> Path:
    return output_directory / camera_name


def _check_version(connection: sqlite3.Connection, path: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version != SCHEMA_VERSION:
        raise UserError(f"{path} has schema version {version}; this release of liac uses version {SCHEMA_VERSION}")


def _connect_read_only(path: Path) -> sqlite3.Connection:
    uri = f"{path.resolve().as_uri()}?mode=ro"
    connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
    try:
        connection.execute("PRAGMA schema_version")
    except sqlite3.OperationalError:
        connection.close()
        if path.with_name(f"{path.name}-wal").exists():
            raise
        # WAL mode cannot create its index in a read-only directory. Without a WAL file there is no writer.
        return sqlite3.connect(f"{uri}&immutable=1", uri=True, check_same_thread=False)
    return connection


def open_for_reading(output_directory: Path) -> sqlite3.Connection:
    """Return a read-only connection with `sqlite3.Row` rows. It is safe to use while `liac run` writes."""
    path = output_directory / DATABASE_NAME
    try:
        if not path.is_file():
            raise UserError(f"{output_directory} holds no results: {DATABASE_NAME} is missing")
        with ExitStack() as cleanup:
            connection = _connect_read_only(path)
            cleanup.callback(connection.close)
            _check_version(connection, path)
            cleanup.pop_all()
    except (sqlite3.Error, OSError) as error:
        raise UserError(f"cannot read {path}: {error}") from None
    connection.row_factory = sqlite3.Row
    return connection


def open_for_writing(output_directory: Path) -> sqlite3.Connection:
    """Return a connection with `sqlite3.Row` rows, creating the schema in a new database."""
    path = output_directory / DATABASE_NAME
    try:
        with ExitStack() as cleanup:
            connection = sqlite3.connect(path, timeout=0.5)
            cleanup.callback(connection.close)
            if connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0] == 0:
                schema = Path(__file__).with_name("schema.sql").read_text()
                connection.executescript(
                    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                    f"BEGIN; {schema} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;"
                )
            _check_version(connection, path)
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(f"PRAGMA journal_size_limit = {WAL_SIZE_LIMIT_BYTES}")
            cleanup.pop_all()
    except sqlite3.Error as error:
        raise UserError(f"cannot write {path}: {error}") from None
    connection.row_factory = sqlite3.Row
    return connection
