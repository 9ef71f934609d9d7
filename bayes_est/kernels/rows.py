"""The log density of one row and its derivatives, generated from a declaration."""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_est.arrays import Floats, Tensor
from bayes_est.kernels import store
from bayes_est.kernels.arithmetic import UnsupportedGraph
from bayes_est.kernels.demand import only_where_needed
from bayes_est.kernels.derivatives import gradient
from bayes_est.kernels.graph import INPUTS, Node, equal, leaf, where
from bayes_est.kernels.program import Program, data_columns
from bayes_est.lazy import pt

type Build = Callable[[list[Tensor], list[Tensor], list[Tensor]], Tensor]

# Beyond this, LLVM takes longer than PyTensor would.
_MOST_STEPS = 50_000


def _floats(values: Sequence[ArrayLike]) -> list[Floats]:
    return [np.asarray(each, dtype=np.float64) for each in values]


def _full(results: Sequence[Any], inputs: Sequence[Floats]) -> list[Floats]:
    """The results in the shape of all the inputs together, each in memory of its own."""
    shape = np.broadcast_shapes(*(each.shape for each in inputs))
    return [np.full(shape, result, dtype=np.float64) for result in results]


class RowKernel(ABC):
    """One row's log density as a function of its predictors, shared scalars and its data."""

    def __init__(self, predictors: int, scalars: int, width: int) -> None:
        self.predictors, self.scalars, self.width = predictors, scalars, width

    @property
    @abstractmethod
    def address(self) -> int:
        """``void f(int64 n, double *eta, double *scalars, double *data, double *out)``.

        For n <= BLOCK rows, eta is [predictors][BLOCK], data is [width][BLOCK] and out is
        [1 + predictors + scalars][BLOCK]: the log density, then its derivatives. Rows beyond n
        are not touched. Where the density is not defined it is minus infinity or NaN, and the
        derivatives mean nothing. The address is valid while the kernel is alive.
        """

    @abstractmethod
    def _columns(self, data: list[Floats]) -> list[Floats]: ...

    @abstractmethod
    def _outputs(self, inputs: Mapping[str, list[Floats]], with_scores: bool) -> list[Floats]: ...

    def prepare(self, data: Sequence[ArrayLike]) -> list[Floats]:
        """The `width` columns that the kernel reads, with the work on data alone already done."""
        columns = _floats(data)
        with np.errstate(all="ignore"):
            return _full(self._columns(columns), columns)

    def log_density(
        self, etas: Sequence[ArrayLike], scalars: Sequence[ArrayLike], prepared: Sequence[ArrayLike]
    ) -> Floats:
        """The log density of each row; the arguments broadcast."""
        return self._evaluate(etas, scalars, prepared, with_scores=False)[0]

    def scores(
        self, etas: Sequence[ArrayLike], scalars: Sequence[ArrayLike], prepared: Sequence[ArrayLike]
    ) -> tuple[Floats, list[Floats]]:
        """The log density of each row, and its derivatives by each predictor and each scalar."""
        logp, *scores = self._evaluate(etas, scalars, prepared, with_scores=True)
        return logp, scores

    def _evaluate(self, *arguments: Sequence[ArrayLike], with_scores: bool) -> list[Floats]:
        inputs = dict(zip(INPUTS, map(_floats, arguments), strict=True))
        with np.errstate(all="ignore"):
            outputs = self._outputs(inputs, with_scores)
        return _full(outputs, [each for kind in inputs.values() for each in kind])


class GeneratedKernel(RowKernel):
    """Two programs: one prepares the columns, and NumPy or machine code runs the other on them."""

    def __init__(self, predictors: int, scalars: int, columns: Program, row: Program) -> None:
        super().__init__(predictors, scalars, len(columns.outputs))
        self.columns, self.row = columns, row

    @cached_property
    def address(self) -> int:
        from bayes_est.kernels.emit import loop_address

        return loop_address(self.row)

    def _columns(self, data: list[Floats]) -> list[Floats]:
        return self.columns.run({"data": data}, np.float64)

    def _outputs(self, inputs: Mapping[str, list[Floats]], with_scores: bool) -> list[Floats]:
        return self.row.run(inputs, np.float64, outputs=slice(None if with_scores else 1))


def _generated(logp: Node, predictors: int, scalars: int) -> GeneratedKernel:
    from bayes_est.kernels.emit import OPERATIONS

    free = [leaf("eta", i) for i in range(predictors)] + [leaf("scalar", i) for i in range(scalars)]
    logp = only_where_needed(logp)
    outputs = [where(equal(logp, logp), logp, -np.inf), *gradient(logp, free)]
    columns = data_columns(outputs)
    row = Program.of(outputs, columns)
    if len(row.steps) > _MOST_STEPS or any(op not in OPERATIONS for op, _ in row.steps):
        raise UnsupportedGraph("the graph is too large, or holds a function with no vector form")
    return GeneratedKernel(predictors, scalars, Program.of(columns), row)


def _build(build: Build, predictors: int, scalars: int, data: int) -> RowKernel:
    from bayes_est.kernels.fallback import FallbackKernel
    from bayes_est.kernels.translate import translate

    counts = {"eta": predictors, "scalar": scalars, "data": data}
    inputs = {kind: [pt.dscalar(f"{kind}{i}") for i in range(n)] for kind, n in counts.items()}
    row = pt.as_tensor_variable(build(*map(list, inputs.values())))
    try:
        return _generated(translate(row, inputs), predictors, scalars)
    except (UnsupportedGraph, RecursionError):
        return FallbackKernel(row, inputs)


@cache
def declarations_digest() -> str:
    """A digest of all the code that a shipped declaration's stored kernel depends on."""
    folders = [Path(import_module(f"bayes_est.{n}").__path__[0]) for n in ("models", "declare")]
    problem = Path(__file__).parents[1] / "problem"
    return store.digest(
        store.KERNELS_DIGEST,
        [store.source_digest(folder) for folder in folders],
        # These two make a row's density out of a family, its links and any censoring.
        [(problem / name).read_bytes() for name in ("observation.py", "layout.py")],
        [version(library) for library in ("pymc", "pytensor", "numpy", "scipy")],
    )


def _stored(build: Build, predictors: int, scalars: int, data: int, key: str) -> RowKernel:
    name = f"{store.digest(key, predictors, scalars, data, declarations_digest())}.json"
    if (content := store.read(name)) is not None:
        programs = (Program(**fields) for fields in json.loads(content))
        return GeneratedKernel(predictors, scalars, *programs)
    kernel = _build(build, predictors, scalars, data)
    if isinstance(kernel, GeneratedKernel):
        store.write(name, json.dumps([asdict(kernel.columns), asdict(kernel.row)]).encode())
    return kernel


_KERNELS: dict[tuple[int, int, int, str], RowKernel] = {}
_LOCK = threading.RLock()


def row_kernel(
    build: Build, predictors: int, scalars: int, data: int, key: str | None = None
) -> RowKernel:
    """The kernel for the log density that `build` declares.

    Parameters
    ----------
    build
        From three lists of 0-d PyTensor variables (predictors, scalars and data) to the 0-d log
        density of one row.
    predictors, scalars, data
        The lengths of those lists.
    key
        A name for a declaration that ships with the package. Its kernel is then kept, in memory
        and on disk, and `build` is not called again. Without a key only machine code is reused.

    Examples
    --------
    >>> kernel = row_kernel(lambda eta, _, y: -((y[0] - eta[0]) ** 2), 1, 0, 1)
    >>> kernel.scores([[1.0]], [], kernel.prepare([[4.0]]))
    (array([-9.]), [array([6.])])
    """
    with _LOCK:
        if key is None:
            return _build(build, predictors, scalars, data)
        identity = (predictors, scalars, data, key)
        if identity not in _KERNELS:
            _KERNELS[identity] = _stored(build, *identity)
        return _KERNELS[identity]
