"""What a detector needs while its capture is still growing: a clean stop, and new versions."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from rplab.detection.schema import load_model, window_length
from rplab.detection.store import Model, ModelFolder
from rplab.errors import RplabError
from rplab.extract.frames import Frames, FrameStream

DRAIN_SECONDS = 3.0
"""How long a stopped detector goes on reading a source that doesn't pause."""


class GracefulStop:
    """Turns Ctrl-C, SIGTERM, ``stop`` and a failing source into the end of the frames.

    So the last second is scored and every output is closed, as at the end of a file. A second
    signal takes its usual course. The handlers are put back when ``stack`` closes.
    """

    def __init__(self, stack: ExitStack, stop: threading.Event | None = None) -> None:
        self._stack, self._stop = stack, stop or threading.Event()
        self.error: Exception | None = None
        """Why the source failed, to be raised once the outputs are safe."""

    def attach(self, stream: FrameStream) -> None:
        """Take over the end of an open stream."""
        stream.chunks = self._until_stopped(stream.chunks)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._catch(number)

    def _catch(self, number: signal.Signals) -> None:
        def stop(*_: object) -> None:
            self._stop.set()
            signal.signal(number, usual)

        usual = signal.signal(number, stop)
        self._stack.callback(signal.signal, number, usual)

    def _until_stopped(self, chunks: Iterator[Frames]) -> Iterator[Frames]:
        deadline = None
        try:
            for chunk in chunks:
                yield chunk
                if deadline is not None and (not len(chunk) or time.monotonic() > deadline):
                    return
                if deadline is None and self._stop.is_set():
                    deadline = time.monotonic() + DRAIN_SECONDS
        except (RplabError, OSError) as error:
            self.error = error


class ReloadingModel:
    """A model folder's current version. One that can't take over leaves the last one at work."""

    def __init__(self, folder: ModelFolder, device: str, tell: Callable[[str], None]) -> None:
        self._folder, self._device, self._tell = folder, device, tell
        self._seen = self._current()
        self.model = load_model(folder, device)

    def refresh(self) -> Model:
        """Look for another version, which costs one small read, and return the one to use."""
        if (current := self._current()) != self._seen:
            self._seen = current
            try:
                model = load_model(self._folder, self._device)
                if _inputs(model) != _inputs(self.model):
                    raise RplabError(f"Version {model.version} reads other features or windows.")
            except (RplabError, OSError) as error:
                self._tell(f"{error} Version {self.model.version} carries on.")
            else:
                self.model = model
                self._tell(f"Version {model.version} of the model takes over.")
        return self.model

    def _current(self) -> object:
        try:
            version, entries = self._folder.index()
        except (RplabError, OSError):
            return None
        return version, entries[version]


def _inputs(model: Model) -> object:
    """What an open capture's rows were made for."""
    return model.detector.features, window_length(model), model.detector.history_length
