import numpy as np
import pytest

import bayes_est as be
from tests import posteriordb


@pytest.mark.parametrize("case", ["eight_schools", "mixture"])
def test_posterior_means_agree_with_posteriordb(case, reference):
    expected = posteriordb.moments(reference, case)
    fit = be.fit(posteriordb.model(reference, case), seed=1)
    found = fit.summary().loc[expected.index]
    assert fit.diagnostics.ok
    assert (
        abs(found["lms"] - expected["mean"]) < 4 * np.hypot(found["mcse"], expected["mcse"])
    ).all()
