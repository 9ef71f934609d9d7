"""An expression as a list of steps, which can be stored and then run on any kind of value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bayes_est.kernels.graph import CONDITIONS, Node, depending_on, in_order, leaf, numpy_function

# About one instruction each: cheaper to repeat than to read from memory.
_CHEAP = {"add", "multiply", "negative", "abs", "where", "data", "constant", *CONDITIONS}


@dataclass(frozen=True)
class Program:
    """Straight-line code, in a form that JSON can hold."""

    steps: list[list[Any]]
    """An operation and the earlier steps that it takes, or a kind of leaf and its value."""
    outputs: list[int]

    @classmethod
    def of(cls, outputs: Sequence[Node], columns: Sequence[Node] = ()) -> "Program":
        """The program for some nodes, which reads the given columns as its data."""
        read = {node: leaf("data", position) for position, node in enumerate(columns)}
        order = [*read, *in_order(outputs, known=read)]
        place = {node: position for position, node in enumerate(order)}
        steps = [
            [node.op, [place[arg] for arg in node.args] or node.value]
            for node in (read.get(node, node) for node in order)
        ]
        return cls(steps, [place[node] for node in outputs])

    @cached_property
    def _last_use(self) -> dict[int, int]:
        uses = (
            (arg, position)
            for position, (_, args) in enumerate(self.steps)
            if isinstance(args, list)
            for arg in args
        )
        return dict(uses) | dict.fromkeys(self.outputs, len(self.steps))

    def run(
        self,
        inputs: Mapping[str, Any],
        constant: Callable[[float], Any],
        function: Callable[[str], Callable[..., Any]] = numpy_function,
        outputs: slice = slice(None),
    ) -> list[Any]:
        """Some of the outputs. A value is dropped after its last use, since it may be large."""
        wanted = self.outputs[outputs]
        values: dict[int, Any] = {}
        for position, (op, args) in enumerate(self.steps[: max(wanted, default=-1) + 1]):
            if not isinstance(args, list):
                values[position] = constant(args) if op == "constant" else inputs[op][args]
                continue
            values[position] = function(op)(*(values[arg] for arg in args))
            for arg in args:
                if self._last_use[arg] == position:
                    values.pop(arg, None)
        return [values[position] for position in wanted]


def data_columns(outputs: Sequence[Node]) -> list[Node]:
    """What outputs need of the data: costly functions of the data alone, and plain columns."""
    order = in_order(outputs)
    costly = depending_on(order, lambda node: node.op not in _CHEAP)
    needed, columns = set(outputs), []
    for node in reversed(order):
        if node not in needed:
            continue
        worth_keeping = node.op == "data" or (node in costly and node.op not in CONDITIONS)
        if node.sources == {"data"} and worth_keeping:
            columns.append(node)
        else:
            needed.update(node.args)
    return columns[::-1]
