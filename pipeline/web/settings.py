"""The `[web]` table."""

from dataclasses import dataclass

from stages.settings import Settings, define_setting


@dataclass(frozen=True, kw_only=True)
class WebSettings(Settings):
    listen: str = define_setting("127.0.0.1:8420", "HOST:PORT of the console, the API and `/metrics`, or `off`.")
    token: str = define_setting("", "Access token. `LIAC_TOKEN` also sets it. Generated if `listen` is not loopback.")
    token_file: str = define_setting("", "File that holds the access token.")
    allowed_hosts: tuple[str, ...] = define_setting((), "Further host names at which the console may be opened.")
