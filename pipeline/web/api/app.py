"""The console application: the JSON API and the static files."""

import sqlite3
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from pipeline.errors import UserError
from pipeline.web.api import cameras, counts, crossings, events, previews
from pipeline.web.editor.config_file import ConfigFile, ConflictError
from pipeline.web.guard import STATIC_DIRECTORY
from pipeline.web.listener import WebContext

API_VERSION = "1"
MAX_BODY_BYTES = 1 << 20
ERROR_STATUSES = {ConflictError: 409, UserError: 422, ConnectionError: 503, sqlite3.Error: 503}
# The server answers these before this application has loaded.
SERVER_PATHS = {
    "/metrics": ("Prometheus metrics", "text/plain"),
    "/healthz": ("200 while the service works, otherwise 503", "text/plain"),
    "/api/status": ("State, frame rate and latency of each running camera", "application/json"),
}


async def report_error(_: Request, error: Exception) -> JSONResponse:
    status = next(status for error_type, status in ERROR_STATUSES.items() if isinstance(error, error_type))
    return JSONResponse({"detail": str(error)}, status)


class ConsoleApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        for path, (summary, media_type) in SERVER_PATHS.items():
            response = {"description": "Successful Response", "content": {media_type: {}}}
            schema["paths"][path] = {"get": {"summary": summary, "responses": {"200": response}}}
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}, {}]
        return schema


def create_console_app(context: WebContext) -> FastAPI:
    app = ConsoleApp(
        title="liac",
        version=API_VERSION,
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both documentation pages load scripts from the internet.
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        exception_handlers=dict.fromkeys(ERROR_STATUSES, report_error),
    )
    app.state.context = context
    app.state.config_file = ConfigFile(context)
    app.state.counts = counts.CountsCache()
    app.state.previews = previews.PreviewCache(context.runtime_directory)
    for module in (cameras, previews, counts, crossings, events):
        app.include_router(module.router, prefix="/api")
    app.frontend("/", directory=STATIC_DIRECTORY, fallback=None)
    return app
