"""The log density of one row and its derivatives, generated from a declaration."""

import json
import threading
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.kernels import store
from bayes_est.kernels.demand import only_where_needed
from bayes_est.kernels.derivatives import gradient
from bayes_est.kernels.graph import Node, UnsupportedGraph, equal, leaf, where
from bayes_est.kernels.program import Program, data_columns
from bayes_est.kernels.row_kernel import Build, RowKernel
from bayes_est.lazy import pt

# Beyond this, LLVM takes longer than PyTensor would.
_MOST_STEPS = 50_000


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
    package, models = Path(__file__).parents[1], Path(import_module("bayes_est.models").__path__[0])
    folders = [package / "declarations", *sorted(models.glob("[a-z]*/"))]
    # These make a row's density out of a family, its links and its response options.
    files = ["assembly/observation.py", "assembly/layout.py", "numerics/correlation.py"]
    return store.digest(
        store.KERNELS_DIGEST,
        [store.source_digest(folder) for folder in folders],
        [(package / name).read_bytes() for name in files],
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
