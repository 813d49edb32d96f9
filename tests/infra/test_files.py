"""What can be checked of the container files without an engine."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import jsonschema
import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker

ROOT = Path(__file__).parents[2]
VARIABLES = {"IMAGES": "/srv/images", "POSTGRES_PASSWORD": "a", "PREFECT_PASSWORD": "b", "S3_PASSWORD": "c"}
CLUSTER = yaml.safe_load((ROOT / "infra/dask-cluster.yaml").read_text())


def compose(variables):
    if not (program := shutil.which("docker-compose")):
        pytest.skip("docker-compose is not on PATH")
    command = [
        program,
        "--file",
        ROOT / "infra/compose.yaml",
        "--env-file",
        os.devnull,
        "config",
        "--format=json",
    ]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_compose_accepts_the_stack_and_publishes_only_on_loopback():
    done = compose(VARIABLES)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    published = {
        (port["host_ip"], port["target"]) for one in services.values() for port in one.get("ports", ())
    }
    assert published == {("127.0.0.1", port) for port in (4200, 4300, 8333, 8787)}
    for name in ("worker", "serve"):
        assert [
            mount["read_only"] for mount in services[name]["volumes"] if mount["target"] == "/images"
        ] == [True]
    # The local stack cannot notice a wrong host name, as it moves them all to this machine.
    for host, port in re.findall(r"://([a-z]\w*):(\d+)", done.stdout):
        assert any(word.endswith(port) for word in services[host]["command"])


@pytest.mark.parametrize("missing", VARIABLES)
def test_compose_has_no_default_password(missing):
    done = compose(VARIABLES | {missing: ""})
    assert done.returncode
    assert missing in done.stderr


def test_the_image_gets_all_that_the_wheel_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {"pyproject.toml", "uv.lock", project["project"]["readme"]}
    needed |= set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", (ROOT / "infra/Dockerfile").read_text(), re.M)
    assert set(" ".join(copies).split()) == needed
    assert set(re.findall(r"^!(.*)", (ROOT / "infra/Dockerfile.dockerignore").read_text(), re.M)) == needed


def test_the_manifest_fits_the_operators_schema():
    try:
        [path] = [
            file for file in distribution("dask-kubernetes").files if file.match("crds/daskcluster.yaml")
        ]
    except PackageNotFoundError:
        pytest.skip("dask-kubernetes is not installed")

    def closed(schema):
        """Kubernetes refuses fields that a schema does not name, and JSON Schema has to be told to."""
        if "properties" in schema and not schema.get("x-kubernetes-preserve-unknown-fields"):
            inner = {name: closed(part) for name, part in schema["properties"].items()}
            return schema | {"properties": inner, "additionalProperties": False}
        return schema | {"items": closed(schema["items"])} if "items" in schema else schema

    definition = yaml.load(path.read_text(), yaml.CSafeLoader)["spec"]
    [version] = definition["versions"]
    assert CLUSTER["apiVersion"] == f"{definition['group']}/{version['name']}"
    assert CLUSTER["kind"] == definition["names"]["kind"]
    jsonschema.validate(CLUSTER["spec"], closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"]))


@pytest.mark.parametrize(("role", "program"), [("scheduler", dask_scheduler), ("worker", dask_worker)])
def test_dask_takes_the_manifests_arguments(role, program):
    [container] = CLUSTER["spec"][role]["spec"]["containers"]
    assert container["args"][:2] == ["dask", role]
    # Dask passes on options that it does not know to preload scripts.
    assert program.main.make_context(role, container["args"][2:]).params["preload_argv"] == ()
