"""Runs Cooja in a Docker container, with the user's checkout mounted and no network.

The official image's entry point starts as root and renumbers its own user to `LOCAL_UID`, which
also re-owns files under that user's home, where the checkout is mounted. We start Cooja directly
as the calling user instead, which works in any image and never runs as root for anyone else.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from rplab.contiki.csc import SimulationFile
from rplab.contiki.launch import LIFELINE, Running
from rplab.errors import RplabError, missing_extra

OFFICIAL_MOUNT = "/home/user/contiki-ng"


def require_image(images: Sequence[str]) -> tuple[str, str]:
    """Return the name and ID of the first of these that Docker has. Nothing is pulled."""
    with _client() as client:
        from docker.errors import ImageNotFound

        for image in images:
            with suppress(ImageNotFound):
                return image, str(client.images.get(image).id)
    raise RplabError(
        f"Docker has no image for this checkout: run 'docker pull {images[0]}', "
        "or name another with --image"
    )


def mounts_for(checkout: Path, template: SimulationFile, work: Path) -> list[dict[str, Any]]:
    """Return the bind mounts. Each folder keeps its path, so the user's Makefiles work unchanged.

    Cooja builds firmware beside its source, so those folders are writable. The folder of the
    simulation file is added read-only if it holds them, since they may share code in it.
    """
    sources = {source.parent for source in template.sources()}
    outside = {folder for folder in sources if not folder.is_relative_to(checkout)}
    for folder in outside:
        if not folder.is_dir():
            raise RplabError(f"{template.path}: there is no firmware folder {folder}")
    project = template.path.resolve().parent
    mounts = {OFFICIAL_MOUNT: (checkout, False)}
    if project.parent != project and any(project in folder.parents for folder in outside):
        mounts[str(project)] = (project, True)
    mounts |= {str(folder): (folder, False) for folder in (checkout, work, *outside)}
    return [
        {"Type": "bind", "Source": str(source), "Target": target, "ReadOnly": read_only}
        for target, (source, read_only) in sorted(mounts.items())
    ]


@contextmanager
def launch(
    command: Sequence[str], image: str, mounts: list[dict[str, Any]], work: Path
) -> Iterator[Running]:
    """Start `command` in a new container, which is gone when the block ends."""
    with _client() as client, ThreadPoolExecutor(1) as pool:
        from docker.errors import APIError

        # A rootless engine maps the container's root to the calling user.
        rootless = "name=rootless" in (client.info().get("SecurityOptions") or [])
        # In a thread, so that even after Ctrl-C we learn which container there is to remove.
        creation = pool.submit(
            client.containers.create,
            image,
            command=list(command[1:]),
            entrypoint=[command[0]],
            user="0:0" if rootless else f"{os.getuid()}:{os.getgid()}",
            working_dir=str(work),
            mounts=mounts,
            network_mode="none",
            stdin_open=True,
            auto_remove=True,
            labels={"rplab": "cooja"},
        )

        def kill() -> None:
            with suppress(APIError):  # it has ended, and removed itself
                creation.result().kill()

        def exit_status() -> int | None:
            with suppress(APIError):
                return int(creation.result().wait()["StatusCode"])
            return None

        try:
            container = creation.result()
            output = container.attach(stream=True)
            with closing(container.attach_socket(params={"stdin": 1, "stream": 1})) as stdin:
                container.start()
                with suppress(BrokenPipeError):
                    os.write(stdin.fileno(), LIFELINE)
                provenance = {"image": image, "image_id": container.attrs["Image"]}
                yield Running(output, kill, exit_status, provenance)
        finally:
            kill()
            with suppress(APIError):
                creation.result().remove(force=True)


@contextmanager
def _client() -> Iterator[Any]:
    try:
        import docker
        from docker.errors import APIError, DockerException
    except ImportError:
        raise missing_extra("docker", "The docker engine") from None
    try:
        with closing(docker.from_env()) as client:
            yield client
    except APIError as error:
        raise RplabError(f"Docker refused: {error.explanation or error}") from error
    except DockerException as error:
        raise RplabError(
            "Docker doesn't answer: start it, join the 'docker' group, or set DOCKER_HOST "
            f"({error})"
        ) from error
