"""The unlabelled rows behind a file of questions, kept in the model's ``discoveries`` folder."""

import json
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import numpy as safetensors

from rplab.data.samples import Samples
from rplab.detection.shipped import model_folder, workspace
from rplab.detection.spells import Pool
from rplab.errors import RplabError, check_format
from rplab.outputs import atomic_file

FORMAT = 1
KEY_LENGTH = 8


@dataclass(frozen=True, eq=False)
class QueryRound:
    """What one call of ``discover`` kept."""

    pool: Pool
    source: NDArray[np.int64]
    """Each row's source, as an index into ``contents``."""
    contents: list[str]
    """A digest of each source's bytes, by which it is recognised wherever it has moved."""
    questions: NDArray[np.int64]
    cluster: NDArray[np.int64]
    """Each question's row in the pool, and its cluster."""

    def pack(self) -> tuple[str, bytes]:
        """The round as a file's content, with the key that names the file and checks it."""
        samples = self.pool.samples
        about = {"format": FORMAT, "features": samples.features, "contents": self.contents}
        arrays = {
            "table": samples.table,
            "peers": samples.peers,
            "rows": samples.rows,
            **samples.history_arrays(),
            "recording": self.pool.recording,
            "track": self.pool.track,
            "time": self.pool.time,
            "source": self.source,
            "questions": self.questions,
            "cluster": self.cluster,
            "about": np.frombuffer(json.dumps(about).encode(), np.uint8),
        }
        content = safetensors.save({k: np.ascontiguousarray(a) for k, a in arrays.items()})
        return _key(content), content


def store_queries(model: Path, key: str, content: bytes) -> None:
    """Keep a packed round of queries in a model folder."""
    with atomic_file(_place(model, key), force=True) as staged:
        staged.write_bytes(content)


def load_queries(model: Path, key: str, labels: Path) -> QueryRound:
    """The round of queries that the questions in ``labels`` came from."""
    file, shipped = _place(model, key), _place(workspace(model_folder(None)), key)
    file = shipped if shipped.is_file() and not file.is_file() else file
    if not file.is_file():
        raise RplabError(
            f"{labels} wasn't written for this model, or the windows behind it have been deleted. "
            "Name the model that 'rplab discover' was given, or run that command again as before."
        )
    if _key(content := file.read_bytes()) != key:
        raise RplabError(f"{file} is damaged. Running 'rplab discover' as before writes it again.")
    arrays = safetensors.load(content)
    about = json.loads(arrays["about"].tobytes())
    check_format(file, about["format"], FORMAT)
    table = Samples.of(about["features"], arrays["table"], peers=arrays["peers"])
    samples = table.take(arrays["rows"]).with_history(arrays)
    recording = arrays.get("recording", arrays["source"])  # 0.1.0 didn't tell a table's runs apart.
    pool = Pool(samples, recording, arrays["track"], arrays["time"])
    return QueryRound(
        pool, arrays["source"], about["contents"], arrays["questions"], arrays["cluster"]
    )


def _place(model: Path, key: str) -> Path:
    return model / "discoveries" / f"{key}.safetensors"


def _key(content: bytes) -> str:
    return sha256(content).hexdigest()[:KEY_LENGTH]
