"""Separates passwords from source URLs, so that the rest of the program handles only printable text."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from pipeline.errors import UserError

_SCHEME = re.compile(r"\s*[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_MISTYPED_URL = re.compile(r"(?:[a-z]+[:;/\\]{2,})?[^/:]+:[^/]+@[\w.-]+(?::\d+)?/|(?:rtsp|http)s?:.*@", re.IGNORECASE)
# Many cameras take the password in the query or the path: `?user=a&pwd=b`, `/user=a_password=b_channel=1`.
_SECRET_PARAMETER = re.compile(r"((?:pass(?:word|wd)?|pwd?|pas|token|auth|key|secret)=)[^&]+", re.IGNORECASE)


class Secret:
    """Text that `str`, `repr` and JSON encoders do not reveal."""

    __slots__ = ("value",)

    def __init__(self, value: str = "") -> None:
        self.value = value

    def __repr__(self) -> str:
        return "***" if self.value else ""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and self.value == other.value

    def __hash__(self) -> int:
        return hash(self.value)


def is_url(source: str) -> bool:
    return _SCHEME.match(source) is not None


def is_mistyped_url(source: str) -> bool:
    """Whether `source` has credentials and a host, but no valid scheme."""
    return not is_url(source) and _MISTYPED_URL.match(source) is not None


def split_credentials(url: str) -> tuple[str, str, str]:
    """Return `url` without its user information, the user name and the password.

    The user information ends at the last `@`, because users paste passwords with `#`, `/` or `@` unencoded.
    """
    scheme, _, remainder = url.strip().partition("://")
    user_information, _, address = remainder.rpartition("@")
    if re.match(r"(\[[^]]*\]|[^:/@]*)(:\d+)?/", user_information):
        raise ValueError("is ambiguous: write an @ in the path as %40, or put the password in the password key")
    username, _, password = user_information.partition(":")
    return f"{scheme.lower()}://{address}", unquote(username), unquote(password)


def redact_parameters(url: str) -> str:
    return _SECRET_PARAMETER.sub(r"\1***", url)


def read_secret(key: str, *, file: str = "", variable: str = "") -> str:
    """Return the secret in `file` or else in the environment `variable`, which `key`_file or `key`_env names."""
    if not file:
        if variable not in os.environ:
            raise UserError(f"{key}_env names the environment variable {variable}, which is not set")
        return os.environ[variable]
    try:
        return Path(file).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise UserError(f"cannot read {key}_file {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{key}_file {file} is not UTF-8 text") from None
