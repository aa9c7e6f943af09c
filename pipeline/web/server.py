"""The web process. Probes and status need only Starlette; the console's modules load at its first request."""

import asyncio
import os
import socket
from functools import partial
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from pipeline.web.bridge import AGGREGATOR_SOCKET_NAME, BridgeRequest, send_request
from pipeline.web.guard import AccessGuard
from pipeline.web.listener import WebContext
lazy from pipeline.web.api.app import create_console_app

METRICS_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
NICENESS = 5  # On a busy machine the cameras get the CPU before the viewers.


class LazyConsole:
    """Creates the console application at its first request, in a thread, so that probes are answered meanwhile."""

    def __init__(self, context: WebContext) -> None:
        self._context = context
        self._app: ASGIApp | None = None
        self._lock = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._lock:
            self._app = self._app or await asyncio.to_thread(lambda: create_console_app(self._context))
        await self._app(scope, receive, send)


async def _ask_aggregator(context: WebContext, request: BridgeRequest, reply_without_pipeline: Any) -> Any:
    if context.runtime_directory is None:
        return reply_without_pipeline
    return await send_request(context.runtime_directory / AGGREGATOR_SOCKET_NAME, request, Any)


async def get_metrics(context: WebContext, _: Request) -> Response:
    return Response(await _ask_aggregator(context, BridgeRequest("metrics"), b""), media_type=METRICS_CONTENT_TYPE)


async def get_health(context: WebContext, _: Request) -> Response:
    is_healthy = await _ask_aggregator(context, BridgeRequest("health"), True)
    return PlainTextResponse("ok\n") if is_healthy else PlainTextResponse("unhealthy\n", 503)


async def get_status(context: WebContext, _: Request) -> Response:
    return JSONResponse(await _ask_aggregator(context, BridgeRequest("status"), {"cameras": []}))


def report_unavailable(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 503)


def create_app(context: WebContext) -> ASGIApp:
    routes = [
        Route("/metrics", partial(get_metrics, context)),
        Route("/healthz", partial(get_health, context)),
        Route("/api/status", partial(get_status, context)),
        Mount("", LazyConsole(context)),
    ]
    app = Starlette(routes=routes, exception_handlers={ConnectionError: report_unavailable})
    return AccessGuard(app, context.access)


def create_server(context: WebContext) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(context),
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def run_server(listener: socket.socket, context: WebContext) -> None:
    """Serve on `listener` until SIGTERM or SIGINT, which is raised again once open requests have finished."""
    if context.runtime_directory is not None:
        os.nice(NICENESS)
    create_server(context).run([listener])
