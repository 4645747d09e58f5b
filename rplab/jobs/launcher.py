"""Loky, which starts workers, imported without disturbing the copy of it that joblib holds.

Each copy registers itself under one name. With ours in its place, a user's `n_jobs=2` in
scikit-learn would print a traceback for each job.
"""

from multiprocessing.context import _concrete_contexts  # type: ignore[attr-defined]

_registered = dict(_concrete_contexts)

from loky import cpu_count  # noqa: E402
from loky.backend.context import LokyContext  # noqa: E402

_concrete_contexts.update(_registered)

__all__ = ["LokyContext", "cpu_count"]
