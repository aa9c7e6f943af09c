from contextlib import closing

from pipeline.config.credentials import Secret
from pipeline.events.settings import WebhookSettings
from pipeline.events.webhook import WebhookSender
from tests.support.brokers import serve_webhook
from tests.support.runs import wait_until


def test_server_error_is_retried_and_client_error_is_logged_without_the_url(caplog):
    with (
        serve_webhook(503, 204, 404) as webhook,
        closing(WebhookSender(WebhookSettings(url=Secret(webhook.url), token=Secret("t0ken")))) as sender,
    ):
        for number in range(3):
            sender.send_message({"id": number})
        wait_until(lambda: len(webhook.requests) == 4)
    assert webhook.requests == [("Bearer t0ken", {"id": number}) for number in (0, 0, 1, 2)]
    assert "HTTP status 404" in caplog.text
    assert "secret-path" not in caplog.text
