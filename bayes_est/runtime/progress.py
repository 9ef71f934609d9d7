"""Long work says on stderr how far it is: as a bar to someone watching, and as lines in a log.

A thread does the telling, so that it goes on through a compile or a search that counts no steps.
"""

import sys
import threading
import time
from contextlib import suppress
from typing import Self

BAR_SECONDS, REDRAW_SECONDS = 1.5, 0.2
LINE_SECONDS, MOST_SECONDS_APART = 5.0, 60.0
"""A log's first line comes after the one, and the wait then doubles up to the other."""

_THIS_THREAD = threading.local()


class Progress:
    """A stage of work, which may count steps towards a total that grows.

    Stages nest, and the innermost one is shown. If `shown` is None it is a bar on a terminal or in
    a notebook, and lines elsewhere. True asks for the bar, and False for nothing.

    Attributes
    ----------
    note : str
        Why there is more to do.
    """

    def __init__(self, shown: bool | None, label: str = "Sampling", unit: str = "draws") -> None:
        self.shown, self.label, self.unit = shown, label, unit
        self.done, self.total, self.note = 0, 0, ""
        self._gradients = 0

    def expect(self, steps: int) -> None:
        self.total += steps

    def advance(self, steps: int, gradients: int = 0) -> None:
        self.done += steps
        self._gradients += gradients

    @property
    def detail(self) -> str:
        """What holds the work up: the cost of a draw, and the note."""
        cost = round(self._gradients / max(self.done, 1))
        return f"{f'A draw takes {cost:,} gradients. ' * (cost > 1)}{self.note}".rstrip()

    def __str__(self) -> str:
        count = f", {self.done:,} of {self.total:,} {self.unit}" if self.total else ""
        return f"{self.label}{count}. {self.detail}".rstrip()

    def __enter__(self) -> Self:
        self._stages = vars(_THIS_THREAD).setdefault("stages", [])
        if self.shown is not False:
            if not self._stages:
                _THIS_THREAD.teller = _Teller(self._stages, self.shown)
            self._teller = _THIS_THREAD.teller
            self._stages.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        if self.shown is not False:
            self._stages.remove(self)
            if not self._stages:
                self._teller.stop()


class _Teller:
    """Shows the last of some stages until it is stopped."""

    def __init__(self, stages: list[Progress], shown: bool | None) -> None:
        self._stages, self._began, self._stopped = stages, time.monotonic(), threading.Event()
        self._as_bar = shown or "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
        self._thread = threading.Thread(target=self._tell, name="bayes_est progress", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _tell(self) -> None:
        if sys.stderr:
            with suppress(OSError):  # The work goes on when its reader has left.
                self._bars() if self._as_bar else self._lines()

    def _lines(self) -> None:
        wait = LINE_SECONDS
        while not self._stopped.wait(wait):
            for stage in self._stages[-1:]:
                seconds = time.monotonic() - self._began
                print(f"bayes_est: after {seconds:.0f} s: {stage}", file=sys.stderr, flush=True)
            wait = min(2 * wait, MOST_SECONDS_APART)

    def _bars(self) -> None:
        self._stopped.wait(BAR_SECONDS)
        while not self._stopped.is_set():
            for stage in self._stages[-1:]:
                self._bar(stage)

    def _bar(self, stage: Progress) -> None:
        from tqdm import tqdm

        count = ", {n:,} of {total:,} {unit} [{elapsed}<{remaining}]"
        with tqdm(bar_format="{desc}", unit=stage.unit, initial=stage.done, leave=False) as bar:
            while self._stages[-1:] == [stage] and not self._stopped.is_set():
                bar.bar_format = "{desc}" + (count if stage.total else " [{elapsed}]") + "{postfix}"
                bar.desc, bar.total, bar.n = stage.label, stage.total, stage.done
                bar.set_postfix_str(stage.detail)
                self._stopped.wait(REDRAW_SECONDS)
