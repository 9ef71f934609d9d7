"""One fit for each group of a table."""

import hashlib
import json
import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from bayes_est.declarations.support import find_support
from bayes_est.errors import BayesEstError, ConvergenceWarning, unknown_name
from bayes_est.formulas.design import specify
from bayes_est.many_fits.collection import FitMany
from bayes_est.many_fits.group_fit import Fitted, Plan, fit_group
from bayes_est.many_fits.split import split
from bayes_est.models import OPTIONS, find_family
from bayes_est.partitions.sources import Resources
from bayes_est.runtime.interrupts import interruptible
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.runtime.workers import parallel_map
from bayes_est.sampling.settings import Settings

_SETTINGS = tuple(field.name for field in fields(Settings))
_MODEL = ("link", "priors", "censor", "initvals")
_OPTIONS = ("family", *_MODEL, "terms", *OPTIONS, "missing", *_SETTINGS)


@interruptible()
def fit_many(
    formula: str | Sequence[str],
    data: object,
    by: str | Sequence[str],
    *,
    client: Any = None,
    workers: int | None = None,
    **options: Any,
) -> FitMany:
    """Fit one model to each group of rows, in parallel.

    Levels, reference levels and the constants of transforms such as ``scale`` and ``ns`` are
    those of the whole table, so a parameter means the same in every group. Default priors are each
    group's own. A group that cannot be fitted, or that kills its worker, is listed in
    ``.failures``, and the rest finish.

    Parameters
    ----------
    formula, data
        As for `fit`.
    by : str or list of str
        The columns whose values make the groups.
    client : distributed.Client, optional
        The Dask cluster to run on. By default, the local cores.
    workers : int, optional
        The number of local processes. By default one for each core, if the work repays them.
    **options
        The options of `fit`. A group's seed derives from `seed` and its label, so no result
        depends on the workers or on the order of the groups. Each group has `max_time` to itself.

    Returns
    -------
    FitMany

    Raises
    ------
    BayesEstError
        For a bad formula or option, or if no group can be fitted.

    Warns
    -----
    ConvergenceWarning
        Once, if any group failed or cannot be trusted.

    Examples
    --------
    >>> import bayes_est as be
    >>> fits = be.fit_many("body_mass_g ~ flipper_length_mm", be.penguins(), by="species", seed=1)
    >>> fits.ok, round(fits.summary().lms["Gentoo", "flipper_length_mm"])
    (True, 55)
    """
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise unknown_name("option", unknown[0], _OPTIONS)
    given = {name: value for name, value in options.items() if value is not None}
    settings = Settings(**{name: given[name] for name in _SETTINGS if name in given})
    family, missing = find_family(given.get("family", "gaussian")), given.get("missing", "drop")
    roles = {role: given.get(role) for role in ("terms", *OPTIONS)}
    specification = specify(formula, find_support(family.support).kind, **roles)
    resources = Resources(client, workers, settings.progress)
    with one_blas_thread(), Progress(settings.progress, "Splitting the table"):
        groups = split(specification, data, by, missing, resources)
    quiet = replace(settings, progress=False, cores=settings.cores or 1)
    plan = Plan(groups.encoding, quiet, missing, family, **{x: given.get(x) for x in _MODEL})
    any_table = next(iter(groups.tables.values()))
    everywhere = frozenset(plan.check(any_table).layout.names)

    seeds = [_seed_of(settings.seed, name) for name in groups.names]
    with Progress(settings.progress, "Fitting", "groups") as progress:
        progress.expect(len(groups.tables))
        fits = parallel_map(
            fit_group,
            [(table, seeds[at]) for at, table in groups.tables.items()],
            shared=(plan, everywhere),
            client=client,
            workers=workers,
            advance=progress.advance,
            lost=str,
        )
    found = dict(zip(groups.tables, fits, strict=True)) | dict(groups.faults)
    outcomes = [found[at] for at in range(len(seeds))]
    if not any(isinstance(outcome, Fitted) for outcome in outcomes):
        raise BayesEstError(
            f"No group can be fitted. In {groups.labels.tolist()[0]!r}: {outcomes[0]}"
        )
    result = FitMany(
        groups.labels, outcomes, seeds, settings.seed, groups.unlabelled, settings.interval
    )
    if not result.ok:
        warnings.warn(result.verdict, ConvergenceWarning, stacklevel=2)
    return result


def _seed_of(seed: int, name: tuple[str, ...]) -> int:
    """48 bits: two groups hardly ever share a seed, and a spreadsheet keeps every digit."""
    return int.from_bytes(hashlib.sha256(json.dumps([seed, *name]).encode()).digest()[:6])
