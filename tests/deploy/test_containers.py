import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from pipeline.config.loader import load_config
from tests.support.recordings import find_program, write_baseline
from tests.support.runs import PROJECT_DIRECTORY, Run

DEPLOY_DIRECTORY = PROJECT_DIRECTORY / "deploy"


def render_manifests(directory):
    text = subprocess.check_output([find_program("kubectl"), "kustomize", directory], text=True)
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(text)}


@pytest.mark.parametrize("name", ["liac.example.toml", "kubernetes/liac.toml"])
def test_example_configs_are_valid_and_use_a_credential_of_the_unit(name, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", "/run/credentials")
    password_path = Path(load_config(DEPLOY_DIRECTORY / name).cameras[0].password_file)
    assert password_path.parent == Path("/run/credentials")
    assert f"LoadCredential={password_path.name}\n" in (PROJECT_DIRECTORY / "systemd" / "liac.service").read_text()


def test_compose_file_is_valid_and_mounts_existing_files():
    command = [find_program("docker-compose"), "--file", DEPLOY_DIRECTORY / "compose.yaml", "config", "--format=json"]
    services = json.loads(subprocess.check_output(command))["services"]
    assert Path(services["liac"]["build"]["context"], services["liac"]["build"]["dockerfile"]).is_file()
    mounts = [mount for name in ("prometheus", "grafana") for mount in services[name]["volumes"]]
    assert [Path(mount["source"]).is_dir() for mount in mounts if mount["type"] == "bind"] == [True] * 3


def test_kubernetes_manifests_match_the_api_schema():
    manifests = render_manifests(DEPLOY_DIRECTORY / "kubernetes")
    assert manifests.keys() == {"ConfigMap", "Service", "StatefulSet"}
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, kubernetes_validate.latest_version(), strict=True)


def test_the_pods_of_a_scaled_statefulset_run_each_camera_exactly_once(tmp_path):
    directory = (DEPLOY_DIRECTORY / "kubernetes").copy_into(tmp_path)
    manifest_path = directory / "statefulset.yaml"
    manifest_path.write_text(manifest_path.read_text().replace("replicas: 3", "replicas: 4"))
    specification = render_manifests(directory)["StatefulSet"]["spec"]
    shard_option = specification["template"]["spec"]["containers"][0]["args"][1]
    names = ["east", "north", "west"]  # Fewer than pods, so that one pod has no camera.
    write_baseline(tmp_path / "base.mp4")
    config_path = tmp_path / "liac.toml"
    config_path.write_text("".join(f"[[camera]]\nname = '{name}'\nsource = 'base.mp4'\n" for name in names))
    with ExitStack() as cleanup:
        runs = []
        for index in map(str, range(specification["replicas"])):
            options = [shard_option.replace("$(SHARD_INDEX)", index), "--realtime", "--loop", "-o", tmp_path / index]
            runs.append(cleanup.enter_context(Run("--config", config_path, *options)))
        assert sorted(camera["name"] for run in runs for camera in run.get_status()["cameras"]) == names
        assert [run.wait_for_response("/healthz").status_code for run in runs] == [200] * 4
