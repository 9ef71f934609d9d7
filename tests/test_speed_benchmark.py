"""The arithmetic of the speed benchmark, and the models that it hands to the peers."""

import subprocess
import sys

import numpy as np
import pytest
import statsmodels.formula.api as smf

from benchmarks import children, rivals, tables
from benchmarks.peers.job import Seconds
from benchmarks.peers.standardised import standardise
from benchmarks.workloads import WORKLOADS

RUN = rivals.Finished(Seconds(build=2, warmup=3, draws=4), process=15, ess=2000, r_hat=1.0)


def test_only_the_draw_time_is_scaled():
    assert RUN.total() == 2 + 3 + 20
    assert RUN.total(1000) == 2 + 3 + 2
    assert RUN.sampling(1000) == 3 + 2
    assert RUN.whole_process() == 15 - 2 - 4 + 20


def test_a_peer_is_limited_by_the_best_total_and_the_cap():
    assert rivals.time_limit({}, cap=40) is None
    assert rivals.time_limit({"peer": RUN}, cap=40) == 25
    assert rivals.time_limit({"peer": RUN}, cap=12) == 12


def test_a_failed_workload_leaves_no_geometric_mean():
    contests = [tables.Contest(1, (2, "peer")), tables.Contest(1, (8, "peer"))]
    assert tables.mean_ratio(contests) == "4.0×"
    assert tables.mean_ratio([*contests, tables.Contest(None, (2, "peer"))]) == ""


def test_a_child_past_its_limit_is_stopped():
    sleeper = [sys.executable, "-uc", "import time; print(); time.sleep(60)"]
    with pytest.raises(subprocess.TimeoutExpired):
        children.run(sleeper, {}, limit=0.1)


def test_standardised_coefficients_return_to_the_units_of_the_table():
    workload = WORKLOADS["prestige"]
    frame = workload.load()
    data = standardise(workload, frame)
    slopes = np.linalg.lstsq(data.x, data.y)[0]
    reported = np.hstack(data.reported({"intercept": 0.0, "slopes": slopes}))
    expected = smf.ols(workload.fixed, frame).fit().params
    np.testing.assert_allclose(np.sort(reported), np.sort(expected), rtol=1e-8)
