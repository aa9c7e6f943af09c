"""What the supervisor prepares for the web process: the listening socket and the access rules."""

import os
import secrets
import socket
import time
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from pipeline.errors import UserError
from pipeline.web.settings import WebSettings

TOKEN_FILE_NAME = "console-token"


@dataclass(frozen=True)
class Access:
    """Who may use the console and the API."""

    console_url: str
    port: int
    is_loopback: bool
    host_names: frozenset[str]
    token: str = field(repr=False)  # Empty if no token is required.
    token_path: Path | None  # Set if the token was generated.

    def get_description(self) -> str:
        """Return the line that tells the user where the console is. It omits the token, because logs are shared."""
        return f"Console: {self.console_url}" + (f" (access token in {self.token_path})" if self.token_path else "")


@dataclass(frozen=True)
class WebContext:
    output_directory: Path
    config_path: Path | None
    access: Access
    runtime_directory: Path | None = None  # None under `liac serve`, where no pipeline runs.
    supervisor_pid: int | None = None
    start_time: float = field(default_factory=time.time)


def open_listener(listen: str) -> socket.socket | None:
    """Return a socket that listens on `listen` (HOST:PORT), or None for `off`."""
    if listen == "off":
        return None
    host, _, port = listen.rpartition(":")
    if not (host and port.isdecimal() and int(port) <= 65535):
        raise UserError(f"listen must be HOST:PORT, such as 127.0.0.1:8420, or off; got {listen!r}")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = socket.getaddrinfo(host.strip("[]"), int(port), family, socket.SOCK_STREAM)[0][4]
        listener = socket.create_server(address, family=family, backlog=256, dualstack_ipv6=host == "[::]")
    except (OSError, UnicodeError) as error:
        error_number = getattr(error, "errno", 0) or 0
        cause = os.strerror(error_number).lower() if error_number > 0 else "the host name does not resolve"
        raise UserError(f"cannot listen on {listen}: {cause}; choose another port with --listen HOST:PORT") from None
    # Connections inherit it. Without it each response's body waits 40 ms for the acknowledgement of its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _load_generated_token(path: Path) -> str:
    """Return the token in `path`, creating it first, so that browsers stay signed in across restarts."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        if not path.read_text().strip():
            path.write_text(secrets.token_urlsafe(24) + "\n")
        return path.read_text().strip()
    except OSError as error:
        raise UserError(f"cannot write the access token to {path}: {error.strerror}; set LIAC_TOKEN") from None


def create_access(listener: socket.socket, settings: WebSettings, output_directory: Path) -> Access:
    """Return the access rules for `listener`. Any address but loopback requires a token."""
    host, port = listener.getsockname()[:2]
    address = ip_address(host)
    host_names = {"localhost", *(urlsplit(f"//{name}").hostname or name for name in settings.allowed_hosts)}
    token, token_path = settings.read_token() or os.environ.get("LIAC_TOKEN", ""), None
    if not address.is_loopback:
        machine_name = socket.gethostname().lower()
        host_names |= {machine_name, f"{machine_name}.local"}
        if not token:
            token_path = output_directory / TOKEN_FILE_NAME
            token = _load_generated_token(token_path)
    url_host = "localhost" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
    return Access(f"http://{url_host}:{port}/", port, address.is_loopback, frozenset(host_names), token, token_path)


def get_default_config_path(output_directory: Path) -> Path:
    """Return where the editor saves when no config file was given."""
    return output_directory / "config.toml"
