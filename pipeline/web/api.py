"""The console application: the JSON API and the static files."""

from fastapi import FastAPI

from pipeline.web.listener import WebContext


def create_console_app(context: WebContext) -> FastAPI:
    return FastAPI(title="liac", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
