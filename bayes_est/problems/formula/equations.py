"""A model as equations, read from its layout and its declared distribution."""

from collections.abc import Iterator, Sequence
from typing import Any

from markupsafe import Markup

from bayes_est.assembly.layout import EffectBlock, LinearPredictor
from bayes_est.assembly.model import FormulaModel
from bayes_est.formulas.records import INTERCEPT
from bayes_est.lazy import pt
from bayes_est.models import OPTIONS
from bayes_est.text.equations import Equation, Equations, bounded_lines, code

MOST_TERMS = 12
_GREEK = {
    **{"alpha": "α", "beta": "β", "eta": "η", "kappa": "κ", "lam": "λ", "mu": "μ"},
    **{"nu": "ν", "phi": "φ", "psi": "ψ", "sigma": "σ", "tau": "τ", "theta": "θ"},
}
_ROW = Markup("<var>i</var>")


def formula_equations(problem: FormulaModel) -> Equations:
    """The response, each linear predictor, the group effects and the priors."""
    layout = problem.layout
    lines = [_response(problem), *(_predictor(problem, lp) for lp in layout.predictors)]
    lines += [_effects(number, block) for number, block in enumerate(layout.effect_blocks, start=1)]
    defaults, count = sum(stated.default for stated in problem.priors.values()), len(problem.priors)
    whose = {0: "No prior is a default.", count: "Every prior is a default."}
    return Equations(
        whose.get(defaults, f"{defaults:,} of the {count:,} priors are defaults."),
        "i counts the rows, and ~ means “is drawn from”. A normal distribution's second argument "
        "is its sd. Default priors are weak, and scaled to the data so that units do not matter.",
        bounded_lines(lines) + bounded_lines(list(_priors(problem))),
    )


def _sub(base: Markup, *subscripts: object) -> Markup:
    return Markup("{}<sub>{}</sub>").format(base, _listed(subscripts)) if subscripts else base


def _symbol(name: str, *subscripts: object) -> Markup:
    return _sub(Markup("<var>{}</var>").format(_GREEK.get(name, name)), *subscripts)


def _listed(items: Sequence[Any]) -> Markup:
    return Markup(", ").join(items)


def _call(function: object, *arguments: object) -> Markup:
    return Markup("{}({})").format(function, _listed(arguments))


def _response(problem: FormulaModel) -> Equation:
    design, layout = problem.design, problem.layout
    responses = [_sub(code(each), _ROW) for each in design.responses]
    y = responses[0] if len(responses) == 1 else _call("", *responses)
    first, k = layout.predictors[0].parameter, _symbol("k")
    if cuts := layout.with_role("thresholds"):
        cut = next(scalar.parameter.name for scalar in layout.scalars if scalar.at == cuts[0])
        left = _call(layout.link.name, _call("P", Markup("{} ≤ level {}").format(y, k)))
        right = Markup("{} − {}").format(_symbol(cut, k), _symbol(first.name, _ROW))
        return Equation(left, "=", right, " < ".join(design.levels[:MOST_TERMS]))
    return Equation(y, "~", _distribution(problem), _response_remark(problem))


def _response_remark(problem: FormulaModel) -> str:
    design, kind = problem.design, problem.observation.support.kind
    remarks = []
    if kind == "binary" and design.levels[-1] != "1":
        remarks.append(f"1 stands for {design.levels[-1]}")
    if kind == "category":
        remarks.append(f"log odds against {design.levels[0]}")
    if problem.observation.censor is not None:
        remarks.append("censored")
    if design.weights is not None and problem.has_rows:
        remarks.append("each row repeated by its weight")
    return "; ".join(remarks)


def _distribution(problem: FormulaModel) -> Markup:
    layout = problem.layout
    by_row = {lp.parameter.name for lp in layout.predictors}
    arguments = [_symbol("trials", _ROW)] * ("trials" in layout.family.keywords)
    for parameter in layout.family.parameters:
        name = "se" if parameter is layout.known else parameter.name
        symbol = _symbol(name, *[_ROW] * (name in by_row or parameter is layout.known))
        symbol = Markup("<b>{}</b>").format(symbol) if parameter.labels else symbol
        odds = problem.observation.support.kind == "category" and name in by_row
        arguments.append(_call("softmax", 0, symbol) if odds else symbol)
    return _call(_distribution_name(problem), *arguments)


def _distribution_name(problem: FormulaModel) -> str:
    """PyMC's name for the declared distribution, or the family's where PyMC's says too little."""
    layout = problem.layout
    etas, scalars = ([pt.dvector() for _ in each] for each in (layout.predictors, layout.scalars))
    keywords = layout.keywords(etas, scalars, {name: pt.dvector() for name in OPTIONS})
    operation = layout.family.distribution(**keywords).owner.op
    name = getattr(operation, "_print_name", ("Unknown",))[0]
    if name in ("Unknown", "Mixture", "CustomDist"):
        return layout.family.name.title().replace("_", "")
    return name


def _predictor(problem: FormulaModel, lp: LinearPredictor) -> Equation:
    layout = problem.layout
    element = [code(lp.prefix[:-1])] if lp.parameter.labels else []
    left = _symbol(lp.parameter.name, _ROW, *element)
    terms = [_times(_coefficient(at), column) for at, column in enumerate(lp.columns, lp.at.start)]
    if len(terms) > MOST_TERMS:
        terms[MOST_TERMS - 2 : -1] = [Markup("⋯")]
    predictor = problem.design.predictors[lp.source]
    terms += [_sub(Markup("offset"), _ROW)] * (predictor.offset is not None)
    for number, block in enumerate(layout.effect_blocks, start=1):
        if layout.predictors[block.predictor] is lp:
            level = Markup("{}[{}]").format(code(block.group), _ROW)
            effects = _effect_symbols(number, block, level if block.is_grouping else _symbol("j"))
            columns = [column or block.group for column in block.columns]
            if block.is_grouping:
                terms += map(_times, effects, columns)
            else:
                z = _sub(code(columns[0]), _ROW, _symbol("j"))
                terms.append(
                    Markup("{} {}·{}").format(_sub(Markup("Σ"), _symbol("j")), *effects, z)
                )
    terms += [_sub(code(part.name), _ROW) for part in predictor.nonlinear]
    right = Markup(" + ").join(Markup("<span>{}</span>").format(term) for term in terms)
    linked = left if lp.link.name == "identity" else _call(lp.link.name, left)
    return Equation(linked, "=", right or "0")


def _coefficient(at: int) -> Markup:
    return _symbol("beta", at)


def _times(factor: Markup, column: str) -> Markup:
    if column == INTERCEPT:
        return factor
    return Markup("{}·{}").format(factor, _sub(code(column), _ROW))


def _effect_symbols(number: int, block: EffectBlock, level: Markup) -> list[Markup]:
    """The first term's effects are u, the next's v, and so on."""
    letter = "uvwabcdefgh"[number - 1] if number <= 11 else f"u{number}"
    if len(block.columns) == 1:
        return [_symbol(letter, level)]
    return [_symbol(letter, column, level) for column in range(len(block.columns))]


def _effects(number: int, block: EffectBlock) -> Equation:
    effects, width = _effect_symbols(number, block, _symbol("j")), len(block.columns)
    sds, cors = ([code(n) for n in part] for part in (block.names[:width], block.names[width:]))
    kind = "columns" if block.is_basis else "levels"
    remark = f"for each of {len(block.levels):,} {kind} of {block.group}"
    if width == 1:
        return Equation(effects[0], "~", _call("Normal", 0, *sds), remark)
    right = Markup("MvNormal(0, Σ), with Σ from {}").format(_listed(sds + cors))
    return Equation(_call("", *effects), "~", right, remark)


def _priors(problem: FormulaModel) -> Iterator[Equation]:
    layout = problem.layout
    symbols = {at: code(name) for at, name in enumerate(layout.names)}
    symbols |= {at: _coefficient(at) for at in range(layout.predictors[-1].at.stop)}
    symbols |= {s.at: _symbol(s.name) for s in layout.scalars if s.parameter.labels is None}
    # A matrix of correlations has one prior for all its entries.
    blocks = {at: block for block in layout.correlation_blocks for at in block}
    for at, name in enumerate(layout.names):
        known = [f"for {name}"] * (at < layout.predictors[-1].at.stop)
        if at in problem.choices.fixed:
            value = f"{problem.choices.fixed[at]:.15g}"
            yield Equation(symbols[at], "=", value, ", ".join([*known, "fixed"]))
            continue
        stated = problem.priors[at]
        members = blocks[at] if stated.prior.name == "LKJ" else [at]
        if at == next(each for each in members if each in problem.priors):
            centred = ["at the predictors' means"] * stated.at_means
            remark = ", ".join([*known, *centred, "default" if stated.default else "given"])
            left = _listed([symbols[each] for each in members[:MOST_TERMS]])
            yield Equation(left, "~", str(stated if stated.hierarchy else stated.prior), remark)
