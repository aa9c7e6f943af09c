"""Time ranges, and keyset paging from the newest row backward, whose cost does not grow with the page number."""

import math
import sqlite3
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from pipeline.store.rows import Row

MAX_PAGE_SIZE = 1000


class TimeRange(BaseModel):
    start: datetime | None = Field(None, description="Inclusive. Without an offset, in the camera's time zone.")
    end: datetime | None = Field(None, description="Exclusive.")

    def get_utc_times(self, timezone: str) -> tuple[float, float]:
        zone = ZoneInfo(timezone)

        def get_utc_time(time: datetime | None, default: float) -> float:
            return default if time is None else time.replace(tzinfo=time.tzinfo or zone).timestamp()

        return get_utc_time(self.start, -math.inf), get_utc_time(self.end, math.inf)


class PageQuery(TimeRange):
    camera: str | None = None
    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE)
    cursor: str | None = Field(
        None, pattern=r"^-?[0-9]{1,12}\.[0-9]{1,30}_[0-9]{1,18}$", description="`next_cursor` of a page."
    )

    def get_upper_key(self, timezone: str) -> tuple[float, int]:
        """Return the UTC time and row ID below which the page lies."""
        end_key = self.get_utc_times(timezone)[1], -1
        if self.cursor is None:
            return end_key
        utc_time, row_id = self.cursor.split("_")
        return min(end_key, (float(utc_time), int(row_id)))


class Page[Item](BaseModel):
    items: list[Item]
    next_cursor: str | None = Field(description="Null on the last page.")


def read_rows(
    connection: sqlite3.Connection,
    table_name: str,
    query: PageQuery,
    timezone: str,
    conditions: dict[str, str | None],
) -> list[Row]:
    """Return the rows of a page and one more. `conditions` maps SQL to its parameter, or to None to omit it."""
    values = {sql: value for sql, value in {"camera = ?": query.camera, **conditions}.items() if value is not None}
    upper_time, upper_row_id = query.get_upper_key(timezone)
    rows = connection.execute(
        f"SELECT rowid, * FROM {table_name} WHERE {''.join(f'{sql} AND ' for sql in values)}"
        " utc_time BETWEEN ? AND ? AND (utc_time < ? OR rowid < ?) ORDER BY utc_time DESC, rowid DESC LIMIT ?",
        (*values.values(), query.get_utc_times(timezone)[0], upper_time, upper_time, upper_row_id, query.limit + 1),
    )
    return list(map(dict, rows))


def create_page[Item](rows: list[Row], query: PageQuery, describe_row: Callable[[Row], Item]) -> Page[Item]:
    next_cursor = None
    if len(rows) > query.limit:
        last_row = rows[query.limit - 1]
        next_cursor = f"{last_row['utc_time']:.24f}".rstrip("0") + f"0_{last_row['rowid']}"
    return Page(items=list(map(describe_row, rows[: query.limit])), next_cursor=next_cursor)
