"""Effects that vary by group: ``(x | g)``, or ``(x || g)`` for independent ones.

eta[i] += z[i] · u[g[i]],   u[level] ~ MvNormal(0, diag(sd) R diag(sd))
"""

from collections.abc import Iterator

from bayes_est.declarations.term import Coefficients, Effects, Levels, Term


def parts(columns: Coefficients, by: Levels, correlated: bool) -> Iterator[Effects]:
    step = len(columns.names) if correlated else 1
    for first in range(0, len(columns.names), step):
        some = slice(first, first + step)
        yield Effects(columns.matrix[:, some], by.codes, by.levels, columns.names[some], by.name)


TERM = Term("group", parts, arguments={"columns": "columns", "by": "group"})
