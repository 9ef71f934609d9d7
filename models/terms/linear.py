"""A formula's plain terms, such as ``x + g + x:g``.

    eta += X β

X has a column for each number, for each contrast of a factor, and for each product of those.
"""

from bayes_est.declarations.term import Term

TERM = Term("linear", lambda columns: [columns], arguments={"columns": "columns"})
