"""PyTorch's view of requests. A caller waits on its own thread; only a future needs another."""
# mypy: allow-subclassing-any, disable-error-code="import"
from __future__ import annotations

import atexit
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta

import torch

from ._errors import Error, Status
from ._request import Request
from ._runtime import exits_by_exception


class FutureThread:
    """A thread that runs jobs in order. It starts with the first."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def submit(self, job: Callable[[], None]) -> None:
        with self._lock:
            self._jobs.put(job)
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="ringrun", daemon=True)
                self._thread.start()
                # A thread that is inside PyTorch when the interpreter ends aborts the process.
                atexit.register(self._stop_at_exit)

    def is_current_thread(self) -> bool:
        return self._thread is threading.current_thread()

    def stop(self, limit_seconds: float | None = None) -> None:
        """Returns when all jobs so far have run."""
        thread = self._thread
        if thread is not None and thread.is_alive() and not self.is_current_thread():
            self._jobs.put(None)
            thread.join(limit_seconds)
            self._thread = None

    def _stop_at_exit(self) -> None:
        # A rank that is failing must not wait for the others.
        self.stop(1.0 if exits_by_exception() else None)

    def _run(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # or its tensors would live until the next one


class Work(torch.distributed.Work):
    """`future_thread` is None for a message, which may wait long and must not hold up others."""

    def __init__(
        self, requests: Sequence[Request], tensors: list[torch.Tensor],
        future_thread: FutureThread | None
    ) -> None:
        super().__init__()
        self._requests = requests
        self._tensors = tensors
        self._future_thread = future_thread
        self._future: torch.futures.Future[list[torch.Tensor]] | None = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        if timeout:
            self._poll(timeout.total_seconds())
        for request in self._requests:
            request.wait()
        return True

    def is_completed(self) -> bool:
        try:
            return all(request.test() for request in self._requests)
        except Error:
            return True

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Error | None:
        try:
            for request in self._requests:
                request.test()
        except Error as error:
            return error
        return None

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._tensors

    def source_rank(self) -> int:
        return self._requests[0].envelope.source

    _source_rank = source_rank

    def get_future(self) -> torch.futures.Future[list[torch.Tensor]]:
        if self._future is None:
            # C++ callers such as DDP see an error only if it came out of a callback.
            ended: torch.futures.Future[Work] = torch.futures.Future()
            self._future = ended.then(lambda future: future.value().result())

            def complete() -> None:
                try:
                    self.wait()
                except Error:
                    pass  # the callback raises it again
                ended.set_result(self)

            def watch_message() -> None:
                self._poll(math.inf)  # a blocking wait could not be cancelled at exit
                if threading.main_thread().is_alive():
                    complete()

            if self._future_thread is None:
                threading.Thread(target=watch_message, name="ringrun", daemon=True).start()
            elif self._future_thread.is_current_thread():
                complete()  # a callback may wait for this future, and the queue waits for it
            else:
                self._future_thread.submit(complete)
        return self._future

    def _poll(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        pause_seconds = 20e-6
        while not self.is_completed():
            if time.monotonic() > deadline:
                raise Error(f"the operation has not ended after {seconds:g} s", Status.TIMEOUT)
            time.sleep(pause_seconds)
            pause_seconds = min(2 * pause_seconds, 0.005)
