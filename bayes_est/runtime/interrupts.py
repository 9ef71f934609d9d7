"""Ctrl-C that always arrives, and always as a KeyboardInterrupt.

Python raises it in whatever code is running. In a callback from LLVM or in a destructor it is
then printed and dropped, and the work goes on, or fails later with some other error.
"""

import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType
from typing import Any

AGAIN_SECONDS = 0.05


@contextmanager
def interruptible() -> Iterator[None]:
    """Within this, a Ctrl-C that comes at a bad moment is delivered again at the next."""
    handler, hook = signal.getsignal(signal.SIGINT), sys.unraisablehook
    ordinary = handler is signal.default_int_handler
    if not ordinary or threading.current_thread() is not threading.main_thread():
        yield
        return
    heard, timers = [], list[threading.Timer]()

    def again() -> None:
        timers.append(timer := threading.Timer(AGAIN_SECONDS, interrupt_main))
        timer.start()

    def hear(number: int, frame: FrameType | None) -> None:
        heard.append(number)
        callers = (each.f_globals.get("__name__") or "" for each, _ in walk_stack(frame))
        if not any(name.startswith("llvmlite.binding") for name in callers):
            raise KeyboardInterrupt
        again()

    def dropped(unraisable: Any) -> None:
        again() if unraisable.exc_type is KeyboardInterrupt else hook(unraisable)

    try:
        sys.unraisablehook = dropped
        signal.signal(signal.SIGINT, hear)
        yield
    except Exception:
        if not heard:
            raise
    finally:
        for timer in timers:
            timer.cancel()
        signal.signal(signal.SIGINT, handler)
        sys.unraisablehook = hook
    if heard:
        raise KeyboardInterrupt
