"""The `[web]` table."""

from dataclasses import dataclass

from pipeline.config.credentials import Secret, read_secret
from stages.settings import Settings, define_setting


@dataclass(frozen=True, kw_only=True)
class WebSettings(Settings):
    listen: str = define_setting("127.0.0.1:8420", "HOST:PORT of the console, the API and `/metrics`, or `off`.")
    token: Secret = define_setting(Secret(), "Access token. By default `LIAC_TOKEN`, or generated beyond loopback.")
    token_file: str = define_setting("", "File that holds the access token.")
    allowed_hosts: tuple[str, ...] = define_setting((), "Further host names at which the console may be opened.")

    def read_token(self) -> str:
        return (read_secret("web.token", file=self.token_file) if self.token_file else self.token.value).strip()
