"""Posts events to a URL from a worker thread."""

import logging
import time
from functools import partial
from typing import Any

import httpx2

from pipeline.events.settings import WebhookSettings
from pipeline.events.worker import Worker

MAX_QUEUED_COUNT = 1000
RETRY_DELAYS_S = (0.0, 1.0, 4.0)
CLOSE_TIMEOUT_S = 1.0


class WebhookSender:
    def __init__(self, settings: WebhookSettings) -> None:
        logging.getLogger("httpx2").setLevel(logging.WARNING)  # It logs each URL, whose path is often a secret.
        self._settings = settings
        self._client: httpx2.Client | None = None
        self._worker = Worker("webhook", MAX_QUEUED_COUNT)

    def send_message(self, message: dict[str, Any]) -> None:
        self._worker.submit_job(partial(self._post_message, message))

    def _post_message(self, message: dict[str, Any]) -> None:
        # Created in the worker, because loading the CA certificates takes longer than a frame.
        self._client = self._client or httpx2.Client(timeout=self._settings.timeout_s)
        headers = {"Authorization": f"Bearer {self._settings.token.value}"} if self._settings.token.value else {}
        for delay_s in RETRY_DELAYS_S:
            time.sleep(delay_s)
            try:
                # Streamed, so that the response body is never read.
                with self._client.stream("POST", self._settings.url.value, json=message, headers=headers) as response:
                    if response.is_success:
                        return
                    problem = f"HTTP status {response.status_code}"
                    if not (response.is_server_error or response.status_code == httpx2.codes.TOO_MANY_REQUESTS):
                        break
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                problem = type(error).__name__  # Its text may quote the URL.
        raise ConnectionError(f"an event was not delivered to webhook.url: {problem}")

    def close(self) -> None:
        self._worker.close(CLOSE_TIMEOUT_S)
        if self._client:
            self._client.close()
