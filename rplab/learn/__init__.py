"""Detectors, and strategies for learning new attacks without forgetting old ones."""

import os

_SPINS = 3000
"""How often an OpenMP thread looks for work before it sleeps: for about 0.1 ms.

GNU OpenMP's own 300,000 turns last milliseconds. On a shared computer they take the core from the
very thread that they wait for. The boosters and PyTorch read this once, as they load.
"""

if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", str(_SPINS))
