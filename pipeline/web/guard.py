"""ASGI middleware that checks the Host header, the origin of writes and the access token."""

import base64
import hashlib
import hmac
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.web.listener import Access

STATIC_DIRECTORY = Path(__file__).parent / "static"
PROBE_PATHS = ("/metrics", "/healthz")
SIGN_IN_ASSETS = ("/styles/base.css", "/icon.svg")
COOKIE_LIFETIME_S = 90 * 86400
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_allowed_host(host_header: str, access: Access) -> bool:
    """A name must be listed, because DNS rebinding can point any name here. An IP address cannot be rebound."""
    try:
        host = urlsplit(f"//{host_header}").hostname or ""
        return host in access.host_names or ip_address(host).is_loopback or not access.is_loopback
    except ValueError:
        return False


def is_cross_origin(request: Request) -> bool:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        return True
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _is_equal(text: str, secret: str) -> bool:
    return hmac.compare_digest(text.encode(), secret.encode())


class AccessGuard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        # Cookies ignore the port, so the name holds it; the value is a digest, so any token is a valid cookie.
        self._cookie_name = f"liac-session-{access.port}"
        self._cookie_value = hashlib.sha256(access.token.encode()).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        interception = None if scope["path"] in PROBE_PATHS else self._intercept_request(Request(scope))
        await (interception or self._app)(scope, receive, send_with_headers)

    def _intercept_request(self, request: Request) -> Response | None:
        """Return the refusal or sign-in response, or None if `request` may proceed."""
        path, host = request.scope["path"], request.headers.get("host", "")
        if not is_allowed_host(host, self._access):
            return JSONResponse({"detail": f"Host {host!r} is not allowed; add it to web.allowed_hosts"}, 403)
        if request.method not in ("GET", "HEAD") and is_cross_origin(request):
            return JSONResponse({"detail": "cross-origin writes are not allowed"}, 403)
        if not self._access.token or path in SIGN_IN_ASSETS:
            return None
        if path == "/" and _is_equal(request.query_params.get("token", "").strip(), self._access.token):
            response = RedirectResponse("./", 303)
            response.set_cookie(self._cookie_name, self._cookie_value, COOKIE_LIFETIME_S, httponly=True, samesite="lax")
            return response
        if self._has_token(request):
            return None
        challenge = {"WWW-Authenticate": "Bearer"}
        if path == "/":
            return FileResponse(STATIC_DIRECTORY / "sign-in.html", 401, challenge)
        return JSONResponse({"detail": "the access token is missing or wrong"}, 401, challenge)

    def _has_token(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return _is_equal(token.strip(), self._access.token)
        if scheme.lower() == "basic":  # Home Assistant's Generic Camera cannot send a bearer token.
            with suppress(ValueError):
                if _is_equal(base64.b64decode(token).decode().partition(":")[2], self._access.token):
                    return True
        return _is_equal(request.cookies.get(self._cookie_name, ""), self._cookie_value)
