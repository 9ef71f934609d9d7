import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import bayes_est as be
from bayes_est.runtime.threads import in_threads


def test_the_number_of_cores_changes_no_bit_after_the_fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    table = {"x": x, "y": rng.poisson(np.exp(x))}
    one, two = (be.fit("y ~ x", table, family="poisson", seed=1, cores=n) for n in (1, 2))
    for task in (lambda f: f.predict(table), lambda f: f.effects("x"), lambda f: f.sensitivity()):
        assert_frame_equal(task(one), task(two), check_exact=True)
    assert one.loo().elpd_i.equals(two.loo().elpd_i)


def test_an_error_in_a_thread_is_raised_and_stops_the_work():
    begun = []

    def work(item):
        begun.append(item)
        return 1 / np.float64(item - 3)

    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        list(in_threads(work, range(1000), threads=2))
    assert len(begun) < 10
