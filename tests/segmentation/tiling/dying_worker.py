"""Apart from the tests, so that workers can import it."""

import os
import signal

from distributed import WorkerPlugin


class DieMidway(WorkerPlugin):
    """Kills the first worker that has finished a few tiles, with their results still in its memory."""

    def __init__(self, marker):
        self.marker, self.finished = marker, 0

    def transition(self, key, start, finish, **_):
        self.finished += str(key).startswith("tile") and (start, finish) == ("executing", "memory")
        if self.finished == 4 and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
