"""A fit's results in a file: settings, estimates, the MLE and findings.

The keys are spelt out here rather than taken from the records' fields, since they are the format.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.diagnostics.findings import Diagnostics, Finding
from bayes_est.estimators.lms.chain_statistics import ChainStatistics
from bayes_est.estimators.lms.estimates import Estimates
from bayes_est.estimators.mle.result import MLE, mle_table
from bayes_est.runner.record import FitRecord
from bayes_est.runner.run import Run
from bayes_est.sampling.draws import Draws, Effort
from bayes_est.sampling.settings import Settings
from bayes_est.storage.container import Contents

SETTINGS = (
    *("precision", "interval", "draws", "chains", "sampler"),
    *("tune", "target_accept", "max_draws", "seed"),
)
STATISTICS = (
    "mean",
    "sd",
    "mcse_mean",
    "ess_bulk",
    "ess_tail",
    "ess_far_tail",
    "r_hat",
    "pareto_k",
)


def results_record(fit: FitRecord) -> dict[str, Any]:
    """The results that are not arrays."""
    run, mle = fit.run, fit.mle
    return {
        "names": list(fit.problem.names),
        "settings": {name: getattr(fit.settings, name) for name in SETTINGS},
        "run": {
            "sampler": run.sampler,
            "tune": int(run.effort.tune),
            "target_accept": run.effort.target_accept,
            "restarts": run.restarts,
            "search": run.search,
            "neglected": run.draws.neglected,
            "lead": int(run.draws.lead),
            "findings": _findings_record(run.findings),
        },
        "findings": _findings_record(fit.diagnostics.findings),
        "mle": {"method": mle.method, "free": int(mle.free), "reasons": dict(mle.reasons)},
    }


def results_arrays(fit: FitRecord) -> dict[str, np.ndarray]:
    """The results that are arrays, apart from the draws that ArviZ reads."""
    estimates, mle = fit.run.estimates, fit.mle
    effects = {} if mle.effects is None else {"mle_effects": mle.effects.to_numpy()}
    return {
        "lms": estimates.lms,
        "mcse": estimates.mcse,
        **{name: getattr(estimates.raw, name) for name in STATISTICS},
        "constant": fit.problem.constant,
        "position": fit.run.draws.position,
        "score": fit.run.draws.score,
        **({} if fit.run.draws.smoothing is None else {"smoothing": fit.run.draws.smoothing}),
        "mle": mle.table.to_numpy(),
        "loglik": np.array([mle.loglik]),
        **effects,
        **({} if mle.root is None else {"mle_root": mle.root}),
    }


def restored_results(contents: Contents) -> tuple[Settings, Run, MLE, Diagnostics]:
    record = contents.record
    settings = Settings(**{name: record["settings"][name] for name in SETTINGS})
    return settings, _run(contents), _mle(contents), Diagnostics(_findings(record["findings"]))


def _run(contents: Contents) -> Run:
    saved, arrays = contents.record["run"], contents.arrays
    stats = {str(name): stat.to_numpy() for name, stat in contents.sample_stats.items()}
    raw = ChainStatistics(**{name: arrays[name] for name in STATISTICS})
    return Run(
        Draws(
            _values(contents),
            stats,
            arrays["position"],
            arrays["score"],
            saved["lead"],
            arrays.get("smoothing"),
            neglected=saved.get("neglected", 0.0),
        ),
        Estimates(arrays["lms"], arrays["mcse"], raw),
        _findings(saved["findings"]),
        saved["sampler"],
        Effort(saved["tune"], saved["target_accept"]),
        saved["restarts"],
        saved.get("search", ""),
    )


def _values(contents: Contents) -> np.ndarray:
    """The posterior's variables in their recorded order, each flattened: one row for each name."""
    posterior, record = contents.posterior, contents.record
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    blocks = [posterior[name].to_numpy().reshape(*shape, -1) for name in record["variables"]]
    values = np.concatenate([np.moveaxis(block, 2, 0) for block in blocks], dtype=float)
    return np.ascontiguousarray(values.reshape(len(record["names"]), *shape))


def _mle(contents: Contents) -> MLE:
    saved, names, arrays = contents.record["mle"], contents.record["names"], contents.arrays
    size, effects = len(arrays["mle"]), arrays.get("mle_effects")
    return MLE(
        mle_table(names[:size], *arrays["mle"].T),
        float(arrays["loglik"][0]),
        saved["method"],
        saved["free"],
        saved["reasons"],
        None if effects is None else pd.Series(effects, names[size:]),
        arrays.get("mle_root"),
    )


def _findings_record(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "code": each.code,
            "severity": each.severity,
            "parameters": list(each.parameters),
            "message": each.message,
            "remedy": each.remedy,
        }
        for each in findings
    ]


def _findings(saved: Iterable[Mapping[str, Any]]) -> tuple[Finding, ...]:
    return tuple(
        Finding(
            each["code"],
            each["severity"],
            tuple(each["parameters"]),
            each["message"],
            each["remedy"],
        )
        for each in saved
    )
