"""Models whose fits each released format keeps as fixtures, with what that release said of them.

A release writes its own, once, and they are never rewritten. With that release installed:

    python tests/released.py tests/fixtures/version-N
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import bayes_est as be

BIRDS = be.penguins().dropna().iloc[::6]
BIRDS = BIRDS.assign(
    size=(BIRDS.body_mass_g // 1000).astype(int), heavy=BIRDS.body_mass_g.clip(upper=5000)
)
FORMULAS = {
    "slopes": ("body_mass_g ~ bill_depth_mm + (bill_depth_mm | island)", {}),
    "ordinal": ("size ~ flipper_length_mm + (1 | year)", {"family": "ordinal"}),
    "censored": ("heavy ~ sex + species", {"family": "lognormal", "censor": (None, 5000)}),
    "mvnormal": ("bill_length_mm + bill_depth_mm + body_mass_g ~ sex", {"family": "mvnormal"}),
    "reduced": ("body_mass_g ~ flipper_length_mm + sex", {}),
}
NAMES = [*FORMULAS, "own_model"]


def own_model():
    import pymc as pm

    with pm.Model(coords={"sex": ["female", "male"]}) as model:
        mean, sd = pm.Normal("mean", 4, 2, dims="sex"), pm.HalfNormal("sd")
        pm.Deterministic("gap", mean[1] - mean[0])
        male = (BIRDS.sex == "male").to_numpy(int)
        pm.Normal("kg", mean[male], sd, observed=BIRDS.body_mass_g.to_numpy() / 1000)
    return model


def answers(name, fit):
    """What must stay the same, as JSON values."""
    found = {"summary": fit.summary(group_effects=True), "covariance": fit.covariance()}
    if name in FORMULAS:
        found["predicted"] = fit.predict(BIRDS.head(3)).filter(regex="mle|mean")
    tables = {
        key: {str(name): table[name].tolist() for name in table} for key, table in found.items()
    }
    codes = [finding.code for finding in fit.diagnostics.findings]
    return {"tables": tables, "codes": codes, "loglik": fit.mle.loglik}


def write(folder):
    said = {}
    for name in NAMES:
        model, options = FORMULAS.get(name) or (own_model(), {})
        with tempfile.TemporaryDirectory() as parts, warnings.catch_warnings(action="ignore"):
            for k in range(2):
                BIRDS.iloc[k::2].to_parquet(Path(parts, f"{k}.parquet"))
            data = {"reduced": parts, "own_model": None}.get(name, BIRDS)
            fit = be.fit(model, data, draws=60, chains=2, seed=1, **options)
        said[name] = answers(name, fit)
        fit.save(folder / f"{name}.nc")
    (folder / "answers.json").write_text(json.dumps(said) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
