"""A TOML file as a list of sections, so that adding or removing a table leaves all other text where it is.

tomlkit alone would treat a comment above a header as part of the previous table, and move or delete it with that.
"""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from typing import Any

import tomlkit

_HEADER = re.compile(r"""\s*\[\[?\s*[A-Za-z_"']""")
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'|(#.*)""")
MAX_INLINE_POINT_COUNT = 4


def _find_comments(text: str) -> list[str]:
    return [comment for comment in _STRING_OR_COMMENT.findall(text) if comment]


def _format_comments(comments: list[str]) -> str:
    return "".join(f"{comment}\n" for comment in comments)


def _create_item(value: Any) -> Any:
    """Return `value` in a form that tomlkit writes after `key =`."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    if not isinstance(value, list):
        return value
    array = tomlkit.array()
    array.extend(map(_create_item, value))
    is_multiline = len(value) > MAX_INLINE_POINT_COUNT or any(isinstance(element, dict) for element in value)
    return array.multiline(is_multiline) if is_multiline else array


@dataclass
class Section:
    path: tuple[str, ...]  # The header's keys; empty before the first header.
    preamble: str  # The comments and blank lines above the header.
    header: str
    body: str = ""

    def get_values(self) -> dict[str, Any]:
        return tomllib.loads(self.body)

    def set_values(self, values: dict[str, Any], parent_key: str | None = None) -> None:
        """Set the keys that differ, removing those whose value is None. Comments in replaced values move below."""
        document = tomlkit.parse(self.body)
        table: Any = document[parent_key] if parent_key else document
        for key, value in values.items():
            if value is None:
                table.pop(key, None)
            elif table.get(key) != value:
                table[key] = _create_item(value)
        body = document.as_string()
        lost_comments = Counter(_find_comments(self.body)) - Counter(_find_comments(body))
        self.body = body + _format_comments(list(lost_comments.elements()))

    def remove_table(self) -> None:
        """Reduce the section to its comments."""
        comments = _format_comments(_find_comments(self.preamble + self.header + self.body))
        self.path, self.preamble, self.header, self.body = (*self.path[:1], ""), comments and f"\n{comments}", "", ""


def create_section(header: str, values: dict[str, Any]) -> Section:
    section = Section(_parse_path(header), "\n", f"{header}\n")
    section.set_values(values)
    return section


def _parse_path(header: str) -> tuple[str, ...]:
    path, node = [], tomllib.loads(header)
    while node:
        [(key, child)] = node.items()
        path.append(key)
        node = child[0] if isinstance(child, list) else child
    return tuple(path)


def _is_complete(body: str) -> bool:
    """Return whether `body` ends outside every multi-line string and array."""
    try:
        tomllib.loads(body)
    except tomllib.TOMLDecodeError:
        return False
    return True


def split_sections(text: str) -> list[Section]:
    """Split the valid TOML `text`. A final section without a header holds the comments at its end."""
    sections, pending = [Section((), "", "")], ""
    for line in re.findall(r".*\n", text if text.endswith("\n") or not text else f"{text}\n"):
        if not line.strip() or line.lstrip().startswith("#"):
            pending += line
            continue
        if _HEADER.match(line) and _is_complete(sections[-1].body):
            sections.append(Section(_parse_path(line), pending, line))
        else:
            sections[-1].body += pending + line
        pending = ""
    return [*sections, Section((), pending, "")]


def join_sections(sections: list[Section]) -> str:
    return "".join(section.preamble + section.header + section.body for section in sections)
