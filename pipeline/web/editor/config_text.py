"""Writes a drawing into the text of a config, changing only the keys that differ."""

from collections.abc import Iterable
from typing import Any

from pipeline.errors import UserError
from pipeline.web.editor.drawing import Drawing
from pipeline.web.editor.sections import Section, create_section, join_sections, split_sections


def _omit_empty(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value}


def _replace_empty(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value or None for key, value in table.items()}


class CameraText:
    """The sections of the `[[camera]]` table with index `camera_index`."""

    def __init__(self, text: str, camera_index: int) -> None:
        self.sections = split_sections(text)
        cameras = [section for section in self.sections if section.path == ("camera",)]
        if camera_index >= len(cameras):
            raise UserError("the editor needs each camera as a [[camera]] table, not in an inline array")
        self._camera = cameras[camera_index]

    def _find_indices(self) -> Iterable[int]:
        """Yield the indices of the camera's section and of its sub-tables, which other tables may interrupt."""
        is_inside = False
        for index, section in enumerate(self.sections):
            is_inside = section is self._camera if section.path == ("camera",) else is_inside
            if is_inside and section.path[:1] == ("camera",):
                yield index

    def _find_sections(self, key: str) -> dict[int, Section]:
        return {i: self.sections[i] for i in self._find_indices() if self.sections[i].path == ("camera", key)}

    def _add_section(self, key: str, header: str, values: dict[str, Any]) -> None:
        last_index = max(self._find_sections(key) or self._find_indices())
        self.sections.insert(last_index + 1, create_section(header, _omit_empty(values)))

    def set_shapes(self, key: str, shapes: list[dict[str, Any]]) -> None:
        if key in self._camera.get_values():
            self._camera.set_values({key: [_omit_empty(shape) for shape in shapes] or None})
            return
        unused = {section.get_values().get("name"): section for section in self._find_sections(key).values()}
        named = [unused.pop(shape["name"], None) for shape in shapes]
        for shape, section in zip(shapes, named, strict=True):
            # A renamed shape keeps its section, and so its comments.
            old_names = [name for name, old in unused.items() if old.get_values().get("points") == shape["points"]]
            if section := section or (unused.pop(old_names[0]) if old_names else None):
                section.set_values(_replace_empty(shape))
            else:
                self._add_section(key, f"[[camera.{key}]]", shape)
        for section in unused.values():
            section.remove_table()
        names, sections = [shape["name"] for shape in shapes], self._find_sections(key)
        ordered = sorted(sections.values(), key=lambda section: names.index(section.get_values()["name"]))
        for index, section in zip(sections, ordered, strict=True):
            self.sections[index] = section

    def set_table(self, key: str, values: dict[str, Any] | None) -> None:
        """Update the sub-table `key`, or remove it if `values` is None. A value of None removes its key."""
        if key in self._camera.get_values():  # An inline table, or dotted keys.
            self._camera.set_values(values or {key: None}, key if values else None)
        elif sections := list(self._find_sections(key).values()):
            sections[0].set_values(values) if values else sections[0].remove_table()
        elif values:
            self._add_section(key, f"[camera.{key}]", {})
            self.set_table(key, values)

    def set_value(self, key: str, value: Any) -> None:
        self._camera.set_values({key: value})


def write_drawing(text: str, camera_index: int, old: Drawing, new: Drawing) -> str:
    """Return `text`, in which the camera has the drawing `old`, with the drawing `new`."""
    camera = CameraText(text, camera_index)
    values = new.model_dump(mode="json")
    if new.speed_unit != old.speed_unit:
        camera.set_value("speed_unit", new.speed_unit)
    for key in ("lines", "zones"):
        if getattr(new, key) != getattr(old, key):
            camera.set_shapes(key, values[key])
    if new.calibration != old.calibration:
        camera.set_table("calibration", values["calibration"] and _replace_empty(values["calibration"]))
    if new.exclusions != old.exclusions:
        # An empty list is written too, because it overrides the shared `[detector]` table.
        camera.set_table("detector", {"exclusions": values["exclusions"]})
    return join_sections(camera.sections)


def append_camera(text: str, values: dict[str, Any]) -> str:
    return join_sections([*split_sections(text), create_section("[[camera]]", values)])
