"""A real Prometheus server on loopback, with the config and rules of deploy/."""

import subprocess
from contextlib import suppress

import httpx2
import yaml

from tests.support.recordings import find_program
from tests.support.runs import PROJECT_DIRECTORY, find_free_port, wait_until

CONFIG_DIRECTORY = PROJECT_DIRECTORY / "deploy" / "prometheus"


class Prometheus:
    """Scrapes `target_port` and evaluates its rules every second."""

    def __init__(self, directory, target_port):
        config = yaml.safe_load((CONFIG_DIRECTORY / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(CONFIG_DIRECTORY / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{target_port}"]}]
        config_path, address = directory / "prometheus.yml", f"127.0.0.1:{find_free_port()}"
        config_path.write_text(yaml.safe_dump(config))
        options = [f"--config.file={config_path}", f"--storage.tsdb.path={directory / 'tsdb'}", "--log.level=error"]
        self._process = subprocess.Popen([find_program("prometheus"), *options, f"--web.listen-address={address}"])
        self.client = httpx2.Client(base_url=f"http://{address}", timeout=30, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self.client.close()

    def _is_ready(self):
        assert self._process.poll() is None, f"prometheus exited with code {self._process.returncode}"
        with suppress(httpx2.TransportError):
            return self.client.get("/-/ready").is_success

    def query(self, expression):
        """Return the current value of each series of `expression`."""
        wait_until(self._is_ready)
        response = self.client.get("/api/v1/query", params={"query": expression})
        assert response.is_success, f"{expression}: {response.text}"
        return [float(series["value"][1]) for series in response.json()["data"]["result"]]
