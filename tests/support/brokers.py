"""Receivers of events on loopback: a real Mosquitto broker, an MQTT subscriber and a webhook."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.recordings import find_program
from tests.support.runs import find_free_port, wait_until


class Broker:
    """Mosquitto without persistence. `config_lines` replace anonymous access."""

    def __init__(self, directory, *config_lines):
        self.port = find_free_port()
        self._config_path = directory / "mosquitto.conf"
        lines = [
            f"listener {self.port} 127.0.0.1",
            "user root",
            "log_type error",
            *(config_lines or ["allow_anonymous true"]),
        ]
        self._config_path.write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _is_listening(self):
        assert self.process.poll() is None, "mosquitto has exited"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def start(self):
        self.process = subprocess.Popen([find_program("mosquitto"), "-c", self._config_path])
        wait_until(self._is_listening)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Subscriber:
    """Records every (topic, payload) of a broker in `messages`."""

    def __init__(self, broker, credentials=None):
        self.messages, self.client = [], Client(CallbackAPIVersion.VERSION2)
        if credentials:
            self.client.username_pw_set(*credentials)
        is_subscribed = threading.Event()
        self.client.on_connect = lambda *_: self.client.subscribe("#")
        self.client.on_subscribe = lambda *_: is_subscribed.set()
        self.client.on_message = lambda *values: self.messages.append((values[2].topic, values[2].payload.decode()))
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        wait_until(is_subscribed.is_set)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def get_payloads(self, topic):
        return [payload for other_topic, payload in self.messages if other_topic == topic]

    def wait_for_state(self, topic, payload):
        wait_until(lambda: self.get_payloads(topic)[-1:] == [payload])


class _WebhookHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.headers["Authorization"], message))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.end_headers()


@contextmanager
def serve_webhook(*statuses):
    """Yield a server that records (Authorization, JSON) in `requests` and answers with `statuses`, then 204."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _WebhookHandler) as server:
        server.requests, server.statuses = [], list(statuses)
        server.url = f"http://127.0.0.1:{server.server_port}/secret-path"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
