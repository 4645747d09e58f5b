"""A program that compiles the kernels as rplab is installed, so that no capture waits for them.

It needs only Numba and platformdirs, which is all that a build has.
"""

import struct
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rplab.extract.captures.links import WPAN_NO_FCS
from rplab.extract.features import LISTING
from rplab.extract.tables import digits
from rplab.extract.windows import read_windows
from rplab.learn.detectors.trees import NODE, sum_of_trees

_DIS = bytes.fromhex("41d800cdabffff01000000000000007a3b3a1a9b0000000000")
_PCAP = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 127, WPAN_NO_FCS)

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        capture = Path(folder, "dis.pcap")
        capture.write_bytes(_PCAP + struct.pack("<4I", 0, 0, len(_DIS), len(_DIS)) + _DIS)
        read_windows(capture, f"rpl,{LISTING}")
    sum_of_trees(np.zeros(0, NODE), np.zeros((2, 2), np.float32))
    digits.load()
