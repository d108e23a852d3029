"""Hold BLAS to one thread for a while. The setting is process-wide, so holders are counted."""

from __future__ import annotations

import threading
from contextlib import ContextDecorator, ExitStack
from pathlib import Path
from typing import Any

from markov_exact.caching import cached_property


class _OneThread(ContextDecorator):
    """Limits the BLAS libraries whose folder's name holds `folder`."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._lock, self._holders, self._restore = threading.Lock(), 0, ExitStack()

    @cached_property
    def _libraries(self) -> Any:
        import scipy.linalg  # noqa: F401  Its BLAS is found only once it is loaded.
        from threadpoolctl import ThreadpoolController

        loaded = ThreadpoolController()
        paths = (Path(library.filepath) for library in loaded.lib_controllers)
        chosen = [str(x) for x in paths if self._folder in "".join(x.parts[-3:-1])]
        return loaded.select(filepath=chosen)

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(self._libraries.limit(limits=1))
            self._holders += 1

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._restore.close()


one_blas_thread = _OneThread("")
# The wheels of numpy and SciPy each bring a BLAS whose idle threads spin. A loop that calls the
# two in turn waits for a core at every call, and runs some fifty times slower.
one_scipy_thread = _OneThread("scipy")
