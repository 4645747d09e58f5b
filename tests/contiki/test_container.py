"""The Docker launcher, with a stand-in for the client. test_real_cooja.py runs a real container."""

import hashlib
import os
import socket
import subprocess
import sys
from unittest.mock import MagicMock

import pytest

from rplab.contiki.container import mounts_for
from rplab.contiki.csc import read_csc
from rplab.contiki.engine import DockerEngine
from rplab.contiki.images import images_for
from rplab.errors import RplabError

docker = pytest.importorskip("docker")
DOCKER = DockerEngine()


@pytest.fixture
def client(checkout, monkeypatch):
    monkeypatch.setenv("RPLAB_COOJA_COMMAND", "cooja --quiet")
    client = MagicMock()
    client.info.return_value = {}
    container = client.containers.create.return_value
    container.attach.return_value = [b"Error: no such ", b"jar\n"]
    container.wait.return_value = {"StatusCode": 1}
    ours, theirs = socket.socketpair()
    container.attach_socket.return_value = ours
    monkeypatch.setattr(docker, "from_env", lambda: client)
    with ours, theirs:
        yield client


@pytest.mark.parametrize("rootless", [False, True])
def test_the_container(client, checkout, scenario, out, monkeypatch, rootless):
    monkeypatch.setattr(os, "getuid", lambda: 1234)
    monkeypatch.setattr(os, "getgid", lambda: 56)
    client.info.return_value = {"SecurityOptions": ["name=rootless"] * rootless}
    with pytest.raises(RplabError, match="status 1: Error: no such jar"):
        DOCKER.run(scenario, out)
    (image,), settings = client.containers.create.call_args
    assert image == "contiker/contiki-ng"
    assert settings["user"] == ("0:0" if rootless else "1234:56")
    assert settings["network_mode"] == "none"
    assert settings["entrypoint"] + settings["command"][:2] == ["cooja", "--quiet", "--no-gui"]
    assert {mount["Source"] for mount in settings["mounts"]} == {
        str(checkout),
        settings["working_dir"],
    }
    client.containers.create.return_value.remove.assert_called_once_with(force=True)


def test_an_interrupt_removes_the_container(client, scenario, out):
    container = client.containers.create.return_value
    container.start.side_effect = KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        DOCKER.run(scenario, out)
    container.remove.assert_called_once_with(force=True)


def test_a_refusal_gives_dockers_cause(client, scenario, out):
    container = client.containers.create.return_value
    container.start.side_effect = docker.errors.APIError("500", explanation="no java in PATH")
    with pytest.raises(RplabError, match="Docker refused: no java in PATH"):
        DOCKER.run(scenario, out)
    container.remove.assert_called_once_with(force=True)


def test_a_missing_image_is_not_pulled(client, scenario):
    client.images.get.side_effect = docker.errors.ImageNotFound("404")
    with pytest.raises(RplabError, match="docker pull mine:1"):
        DockerEngine(image="mine:1").check(scenario)
    client.images.pull.assert_not_called()


@pytest.fixture
def recipe(checkout):
    folder = checkout / "tools/docker"
    (folder / "files").mkdir(parents=True)
    for name, mode in (("Dockerfile", 0o644), ("files/start", 0o755), ("a.sh", 0o755)):
        (folder / name).write_text(name * 100)
        (folder / name).chmod(mode)
    for path in (folder, folder / "files"):
        path.chmod(0o755)
    return folder


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU tar")
def test_the_tag_is_the_published_one_under_any_umask(checkout, recipe):
    options = ["--sort=name", "--numeric-owner", "--owner=0", "--group=0", "--mtime=2022-07-31 UTC"]
    archive = subprocess.check_output(["tar", "-c", *options, "."], cwd=recipe)
    for path in (recipe, *recipe.rglob("*")):
        path.chmod(path.stat().st_mode | 0o020)
    assert images_for(checkout)[0] == f"contiker/contiki-ng:{hashlib.sha256(archive).hexdigest()}"


def test_the_checkouts_own_image_is_preferred_and_advised(client, checkout, recipe, scenario, out):
    own, newest = images_for(checkout)
    container = client.containers.create.return_value
    container.attach_socket.side_effect = lambda **_: (out / "input").open("w")
    container.attach.return_value = [b"UnsupportedClassVersionError"]

    def get(name):
        if name not in present:
            raise docker.errors.ImageNotFound("404")
        return MagicMock()

    client.images.get.side_effect = get
    for present in ([own, newest], [newest]):
        with pytest.raises(RplabError, match=f"wrong Java.*the checkout's own is {own}"):
            DOCKER.run(scenario, out)
        assert client.containers.create.call_args.args == (present[0],)
    present = []
    with pytest.raises(RplabError, match=f"docker pull {own}"):
        DOCKER.check(scenario)


def test_no_daemon(fake_cooja, scenario, tmp_path, monkeypatch):
    fake_cooja("")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    with pytest.raises(RplabError, match="Docker doesn't answer"):
        DOCKER.check(scenario)


def test_no_package(fake_cooja, scenario, monkeypatch):
    fake_cooja("")
    monkeypatch.setitem(sys.modules, "docker", None)
    with pytest.raises(RplabError, match="'docker' extra"):
        DOCKER.check(scenario)


def test_firmware_outside_the_checkout_is_mounted(checkout, layouts, tmp_path):
    project, work = tmp_path / "project", tmp_path / "work"
    (project / "code").mkdir(parents=True)
    (project / "a.csc").write_text(layouts["new"].replace("[CONFIG_DIR]", "[CONFIG_DIR]/code"))
    mounts = mounts_for(checkout, read_csc(project / "a.csc", checkout), work)
    assert {mount["Target"]: mount["ReadOnly"] for mount in mounts} == {
        "/home/user/contiki-ng": False,
        str(checkout): False,
        str(project): True,
        str(project / "code"): False,
        str(work): False,
    }
