import pytest

from pipeline.config.credentials import Secret
from pipeline.errors import UserError
from pipeline.web.listener import open_listener
from pipeline.web.settings import WebSettings
from tests.support.console import create_client

PROTECTED_PATHS = ["/", "/app.js", "/api/status", "/api/cameras", "/api/cameras/base/media/still.jpg", "/api/report"]
PROBE_PATHS = ["/metrics", "/healthz"]


def get_status_codes(client, paths, **headers):
    return {client.get(path, headers=headers).status_code for path in paths}


def test_default_is_loopback_without_a_token(output_directory):
    assert WebSettings().listen == "127.0.0.1:8420"
    assert get_status_codes(create_client(output_directory), PROTECTED_PATHS + PROBE_PATHS) == {200}


def test_other_address_generates_a_token_that_only_probes_do_not_need(output_directory):
    client = create_client(output_directory, host="0.0.0.0")
    token_path = output_directory / "console-token"
    assert token_path.stat().st_mode & 0o777 == 0o600
    assert get_status_codes(client, PROTECTED_PATHS) == {401}
    assert get_status_codes(client, PROTECTED_PATHS, Authorization="Bearer wrong") == {401}
    assert get_status_codes(client, PROBE_PATHS, Host="liac.monitoring.svc") == {200}
    authorization = f"Bearer {token_path.read_text().strip()}"
    restarted_client = create_client(output_directory, host="0.0.0.0")
    assert get_status_codes(restarted_client, PROTECTED_PATHS, Authorization=authorization) == {200}


def test_configured_token_applies_on_loopback_too(output_directory):
    client = create_client(output_directory, token=Secret("pässword; 1"))
    assert client.get("/api/cameras", auth=("any", "password")).status_code == 401
    assert client.get("/api/cameras", auth=("any", "pässword; 1")).status_code == 200
    assert client.get("/", params={"token": "password"}).status_code == 401
    assert client.get("/", params={"token": "pässword; 1"}).url == "http://127.0.0.1/"
    assert get_status_codes(client, PROTECTED_PATHS) == {200}


@pytest.mark.parametrize(
    ("host", "status_code"),
    [("localhost:8420", 200), ("[::1]:8420", 200), ("Cams.example", 200), ("other.example", 403), ("[", 403)],
)
def test_host_header_must_be_known(output_directory, host, status_code):
    client = create_client(output_directory, allowed_hosts=("cams.example",))
    assert get_status_codes(client, PROTECTED_PATHS, Host=host) == {status_code}
    assert get_status_codes(client, PROBE_PATHS, Host=host) == {200}


@pytest.mark.parametrize(
    ("headers", "status_code"),
    [
        ({}, 200),
        ({"Origin": "http://127.0.0.1", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_cross_origin_write_is_refused(output_directory, headers, status_code):
    response = create_client(output_directory).put("/api/cameras/base/drawing", json={}, headers=headers)
    assert response.status_code == status_code
    assert (output_directory / "config.toml").exists() == (status_code == 200)


@pytest.mark.parametrize("path", ["base/media/..%2Fliac.sqlite3", "%2E%2E/media/still.jpg", "base/media/missing.jpg"])
def test_only_media_files_are_served(output_directory, path):
    assert create_client(output_directory).get(f"/api/cameras/{path}").status_code == 404


def test_unusable_address_is_named():
    with pytest.raises(UserError, match="HOST:PORT"):
        open_listener("8420")
    with open_listener("127.0.0.1:0") as listener, pytest.raises(UserError, match="already in use"):
        open_listener(f"127.0.0.1:{listener.getsockname()[1]}")
