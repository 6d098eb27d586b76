"""Keeps the VLM in a process of its own, where it can hang or die without the guard."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from proxemic_guard.core.prompts import Prompts
from proxemic_guard.core.settings import VlmSettings
from proxemic_guard.core.values import Array, UserError
from proxemic_guard.core.verdict import VlmAnswer
from proxemic_guard.errors import describe
from proxemic_guard.models.store import hub_folder

_LOAD_TIMEOUT_S = 900.0
_RETRY_S = 10.0


class VlmError(UserError):
    pass


def _serve(pipe: Connection, settings: VlmSettings, prompts: Prompts, spare_time: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if spare_time:
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        os.environ["OMP_NUM_THREADS"] = str(max(len(os.sched_getaffinity(0)) // 2, 1))
    try:
        hub_folder(settings.model)
        pipe.send(None)
        from proxemic_guard.models.vlm import Backend

        backend = Backend(settings, prompts)
        pipe.send(None)
        while True:
            pipe.send(backend.ask(*pipe.recv()))
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        # Leaving also frees a GPU that has run out of memory.
        pipe.send(VlmError(describe(error)))


class VlmProcess:
    def __init__(self, settings: VlmSettings, prompts: Prompts, spare_time: bool) -> None:
        """With `spare_time`, it runs only while nothing else wants the processor."""
        self._arguments = settings, prompts, spare_time
        self._timeout = settings.timeout_s
        self._running: tuple[BaseProcess, Connection] | None = None
        self._closed = threading.Event()
        self._started = -_RETRY_S

    def ask(self, pictures: Sequence[Array], stamp: float, scenario: str) -> VlmAnswer:
        """Blocks. After a VlmError, the next call starts a new process."""
        if self._running is None:
            self._start()
        answer: VlmAnswer = self._exchange((pictures, stamp, scenario), self._timeout)
        return answer

    def close(self) -> None:
        self._closed.set()
        if running := self._running:
            running[0].kill()
            running[0].join()

    def _start(self) -> None:
        if self._closed.wait(max(self._started + _RETRY_S - time.monotonic(), 0)):
            raise VlmError("the guard is shutting down")
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, *self._arguments), name="vlm", daemon=True)
        process.start()
        theirs.close()
        self._running, self._started = (process, ours), time.monotonic()
        if self._closed.is_set():
            process.kill()
        self._exchange(None, threading.TIMEOUT_MAX)  # A download takes as long as it takes.
        self._exchange(None, _LOAD_TIMEOUT_S)

    def _exchange(self, request: object, timeout: float) -> Any:
        if self._running is None:
            raise VlmError("the VLM is not running")
        process, pipe = self._running
        # Sending to a frozen process blocks too, so the deadline is a kill and not a timed read.
        deadline = threading.Timer(timeout, process.kill)
        deadline.daemon = True
        deadline.start()
        try:
            if request is not None:
                pipe.send(request)
            reply = pipe.recv()
        except (EOFError, OSError):
            reply = VlmError(f"the VLM's process died, or gave no answer in {timeout:g} s (vlm.timeout_s)")
        finally:
            deadline.cancel()
        if isinstance(reply, VlmError):
            process.kill()
            process.join()
            pipe.close()
            self._running = None
            raise reply
        return reply
