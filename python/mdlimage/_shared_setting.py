"""A library's setting that holds for the whole process, and that several threads may need at once."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack


class SharedSetting:
    """A context in which the first thread to enter changes the setting, and the last one to leave restores it."""

    def __init__(self, changed: Callable[[], AbstractContextManager[object]]) -> None:
        self._changed = changed
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._changed())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()
