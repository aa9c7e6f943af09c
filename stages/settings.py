"""Base class of the settings dataclasses: each field declares its default, range and description once."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any


class SettingError(ValueError):
    """A setting has the wrong type or is out of range."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key} {problem}")
        self.key, self.problem = key, problem


def define_setting[T](
    default: T,
    description: str,
    *,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    choices: tuple[str, ...] = (),
) -> T:
    """Return a dataclass field whose metadata drives validation and the config reference."""
    metadata = {"description": description, "minimum": minimum, "maximum": maximum, "choices": choices}
    return field(default=default, metadata=metadata)


def _validate_value(key: str, value: Any, annotation: Any, metadata: Any) -> None:
    if metadata.get("choices") and value not in metadata["choices"]:
        raise SettingError(key, f"must be one of {', '.join(metadata['choices'])}; got {value!r}")
    if annotation is bool and not isinstance(value, bool):
        raise SettingError(key, f"must be true or false; got {value!r}")
    if value is None and annotation in (int | None, float | None):
        return
    is_integer = annotation in (int, int | None)
    if is_integer or annotation in (float, float | None):
        if isinstance(value, bool) or not isinstance(value, Integral if is_integer else Real):
            raise SettingError(key, f"must be {'an integer' if is_integer else 'a number'}; got {value!r}")
        minimum, maximum = metadata.get("minimum", -math.inf), metadata.get("maximum", math.inf)
        if not minimum <= value <= maximum:
            raise SettingError(key, f"must be from {minimum} to {maximum}; got {value!r}")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Validates the type, range and choices of every scalar field on construction."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            _validate_value(setting.name, getattr(self, setting.name), setting.type, setting.metadata)
