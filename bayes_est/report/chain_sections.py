"""The sections on how well the chains explored the posterior."""

import numpy as np

from bayes_est.diagnostics.convergence import LEAST_BFMI, LEAST_ESS, MOST_R_HAT
from bayes_est.figures import chains as chain_charts
from bayes_est.figures.evidence import Evidence
from bayes_est.report.parts import Section
from bayes_est.text.summaries import counted, some_names


def rank(evidence: Evidence) -> Section:
    chart, problem = chain_charts.rank(evidence), evidence.fit.problem
    r_hat = np.where(problem.constant, 0.0, evidence.fit.run.estimates.raw.r_hat)
    r_hat = np.where(np.isnan(r_hat), np.inf, r_hat)
    apart = [problem.names[at] for at in np.argsort(-r_hat) if r_hat[at] > MOST_R_HAT]
    if apart:
        shows = f"R-hat is above {MOST_R_HAT}, or undefined, for {some_names(apart)}."
    else:
        shows = f"The chains agree: the largest R-hat is {r_hat.max():.3f}, within {MOST_R_HAT}."
    return Section(
        shows,
        "Each line is how far one chain's ranks stray from an even spread. Chains that agree "
        "wander about zero; one that bows away has seen another part of the posterior. "
        "The draws are thinned until they are nearly independent. Dots mark stretches that a test "
        "at the 1% level finds unusual.",
        doubtful=bool(apart),
        chart=chart,
        notes=evidence.panel_notes,
    )


def trace(evidence: Evidence) -> Section:
    fit, chart = evidence.fit, chain_charts.trace(evidence)
    divergences = fit.run.draws.divergences
    ess = np.where(fit.problem.constant, np.inf, fit.run.estimates.raw.least_ess)
    least, name = ess.min(), fit.problem.names[ess.argmin()]
    if np.isnan(least):
        worth = f"The draws of {name} are stuck or not finite"
    else:
        worth = (
            f"The {fit.run.draws.values[0].size:,} draws of the slowest parameter, {name}, are "
            f"worth {least:,.0f} independent ones ({LEAST_ESS} are needed)"
        )
    return Section(
        f"{worth}. The run had {counted(divergences, 'divergence')}.",
        "Each chain's draws in order, thinned to fit. Healthy chains overlap in one even band. "
        "Look for drifts, flat stretches and chains that keep apart; divergences gather where the "
        "sampler could not follow the posterior.",
        doubtful=bool(divergences) or not least >= LEAST_ESS,
        chart=chart,
        notes=evidence.panel_notes,
    )


def energy(evidence: Evidence) -> Section:
    least = evidence.least_bfmi
    slow = not least >= LEAST_BFMI
    pace, side = ("slowly", "below") if slow else ("freely", "above")
    return Section(
        f"The sampler moves {pace} between energy levels: the lowest BFMI of a chain is "
        f"{least:.2f}, {side} the limit of {LEAST_BFMI}.",
        "The two curves should be about as wide as each other. If one transition's change is much "
        "narrower than the whole range, the chains reach the tails rarely, as in a funnel.",
        doubtful=slow,
        chart=chain_charts.energy(evidence),
    )
