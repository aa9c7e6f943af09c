"""Writes an exported table as CSV, JSON Lines or MOTChallenge text."""

import csv
from itertools import repeat
from typing import TextIO

import msgspec

from pipeline.store.export import BOX_COLUMNS, ExportTable

USER_TEXT_COLUMNS = {"camera", "line", "origin", "destination", "movement", "zone", "source_file"}
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def escape_formula(text: str) -> str:
    """Return `text` so that a spreadsheet that opens a CSV file shows it as text."""
    return f"'{text}" if text.startswith(FORMULA_PREFIXES) else text


def write_csv(table: ExportTable, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(table.columns)
    for chunk in table.chunks:
        for name in USER_TEXT_COLUMNS & chunk.keys():
            escaped = {text: text and escape_formula(text) for text in set(chunk[name])}
            chunk[name] = list(map(escaped.__getitem__, chunk[name]))
        writer.writerows(zip(*chunk.values(), strict=True))


def write_jsonl(table: ExportTable, file: TextIO) -> None:
    row_type, encoder = msgspec.defstruct("Row", table.columns, gc=False), msgspec.json.Encoder()
    for chunk in table.chunks:
        file.write(encoder.encode_lines(map(row_type, *chunk.values(), strict=True)).decode())


def write_mot(table: ExportTable, file: TextIO) -> None:
    """Write frame (from 1), identity (-1 for an object), box, confidence and three unused coordinates."""
    writer = csv.writer(file, lineterminator="\n")
    for chunk in table.chunks:
        frame_numbers = [index + 1 for index in chunk["frame_index"]]
        boxes = (chunk[name] for name in BOX_COLUMNS)
        constants = map(repeat, (1, -1, -1, -1))
        writer.writerows(zip(frame_numbers, chunk.get("track_id", repeat(-1)), *boxes, *constants, strict=False))


WRITERS = {"csv": write_csv, "jsonl": write_jsonl, "mot": write_mot}
