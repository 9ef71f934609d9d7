"""A progress bar that appears only on long runs."""

import sys
import time
from typing import Any, Self

DELAY_SECONDS = 1.5


class Progress:
    """Counts steps towards a total that may grow. By default it shows on a terminal or notebook."""

    def __init__(self, shown: bool | None, label: str = "Sampling", unit: str = "draws") -> None:
        watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._shown = watched if shown is None else shown
        self._label, self._unit = label, unit
        self._began, self._done, self._total = time.monotonic(), 0, 0
        self._bar: Any = None

    def expect(self, steps: int) -> None:
        self._total += steps

    def advance(self, steps: int) -> None:
        self._done += steps
        if self._bar is None and self._shown and time.monotonic() - self._began > DELAY_SECONDS:
            from tqdm import tqdm

            options = {"desc": self._label, "unit": f" {self._unit}", "leave": False}
            self._bar = tqdm(total=self._total, initial=self._done, **options)
        if self._bar is not None:
            self._bar.total = self._total
            self._bar.update(self._done - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
