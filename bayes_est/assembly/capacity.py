"""Models that no fit could finish, which are refused before any work on them starts."""

from bayes_est.assembly.layout import Layout
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Design
from bayes_est.tables import limits


def check_capacity(design: Design, layout: Layout) -> None:
    """Refuse a model with no parameters or too many, or with numbers of an impossible size."""
    if not layout.size:
        raise BayesEstError(
            f"The model {design.encoding.formulas[0]!r} has no parameters to estimate. Give it an "
            "intercept or a predictor."
        )
    limits.check_limit(
        layout.size,
        limits.PARAMETERS,
        "Parameters, apart from group effects",
        "Use fewer terms. Each response or category has coefficients of its own.",
    )
    # Laplace's method holds each row's curvature for every pair of varying columns.
    varying = sum(block.rows(design.predictors).values.shape[1] for block in layout.effect_blocks)
    limits.check_limit(
        8 * len(design.y) * varying**2 // 2**20,
        limits.DESIGN_BYTES // 2**20,
        f"MiB of memory for {varying:,} varying columns on {len(design.y):,} rows",
        "Let fewer terms vary by group.",
    )
    limits.check_magnitudes(design.responses, design.y)
    if design.se is not None:
        limits.check_magnitudes([design.encoding.specification.roles["se"]], design.se[:, None])
    for predictor in design.predictors:
        limits.check_magnitudes(predictor.columns, predictor.matrix)
        for term in predictor.effects:
            names = [term.columns[k] or term.name for k, *_ in term.entries]
            limits.check_magnitudes(names, term.values)
