"""A program that compiles the named features' kernels, while its parent compiles the decoder's."""

import sys

import numpy as np

from rplab.extract.frames import Frames, FrameStream, blank_records
from rplab.extract.windows import windows_from_frames

if __name__ == "__main__":
    frames = Frames(blank_records(1), np.zeros(0, np.uint8))
    list(windows_from_frames(FrameStream("", chunks=iter([frames])), sys.argv[1]))
