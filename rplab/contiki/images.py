"""Which of Contiki-NG's Docker images suits a checkout.

The untagged image follows the newest Contiki-NG, and its Java with it. Each image is also tagged
with the SHA-256 of a tar archive of the `tools/docker` folder that it was built from.
"""

import hashlib
import io
import stat
import tarfile
from pathlib import Path

OFFICIAL_IMAGE = "contiker/contiki-ng"
_RECIPE = Path("tools/docker")
_ARCHIVE_TIME = 1_659_225_600  # 2022-07-31


def images_for(checkout: Path) -> list[str]:
    """The official images that may do, starting with the one that was built for this checkout."""
    if not (checkout / _RECIPE).is_dir():
        return [OFFICIAL_IMAGE]
    return [f"{OFFICIAL_IMAGE}:{_tag(checkout / _RECIPE)}", OFFICIAL_IMAGE]


def _tag(recipe: Path) -> str:
    """What the checkout's `print-dockerhash.sh` prints, though that needs GNU tar and umask 022."""

    def as_published(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.mode = 0o755 if entry.mode & stat.S_IXUSR else 0o644
        entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", _ARCHIVE_TIME
        return entry

    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(recipe, ".", filter=as_published)
    return hashlib.sha256(content.getvalue()).hexdigest()
