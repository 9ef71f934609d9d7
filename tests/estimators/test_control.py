import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats
from scipy.signal import lfilter

from bayes_est.estimators.lms.control_variates import controlled_means
from bayes_est.estimators.lms.cross_fit import DRAWS_PER_TERM, cut_folds, most_terms
from bayes_est.estimators.lms.stein import steps

pytestmark = pytest.mark.filterwarnings("error")


def normal_chains(rng, size, chains=4, draws=400, correlation=0.3):
    """Stationary autoregressive chains whose draws are exactly standard normal."""
    noise = rng.normal(size=(chains, draws, size))
    noise[:, 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], noise, axis=1)


def estimate(values, position, score, precision=0.01, lead=None):
    values = np.asarray(values)
    goal = precision * values.std(axis=(1, 2), ddof=1)
    lead = position.shape[2] if lead is None else lead
    return controlled_means(values, position, score, goal, lead)


def assert_plain(means, values):
    assert not means.order.any()
    np.testing.assert_allclose(means.mean, np.mean(values, axis=(1, 2)), atol=1e-12)
    ratio = means.mcse / array_stats.mcse(values)
    assert ((ratio > 1) & (ratio < 1.1)).all()


def normal_sample(rows):
    """The mean and log sd of a sample with mean 0 and variance 1, under the prior 1 / sigma."""
    freedom = rows - 1

    def draw(rng, draws):
        precision = rng.chisquare(freedom, (4, draws)) / freedom
        mu = rng.normal(size=(4, draws)) / np.sqrt(rows * precision)
        position = np.stack([mu, -np.log(precision) / 2], axis=2)
        score = [-rows * mu * precision, (freedom + rows * mu**2) * precision - rows]
        return np.stack([mu, precision**-0.5]), position, np.stack(score, axis=2)

    return draw, [0, np.sqrt(freedom / 2) / special.poch((freedom - 1) / 2, 0.5)]


def logit_beta(a, b):
    def draw(rng, draws):
        share = rng.beta(a, b, (4, draws, 1))
        position = special.logit(share)
        return position[None, :, :, 0], position, a - (a + b) * share

    return draw, [special.digamma(a) - special.digamma(b)]


def lognormal(correlation):
    def draw(rng, draws):
        z = normal_chains(rng, 2, draws=draws, correlation=correlation)
        return np.exp(np.moveaxis(z, 2, 0) / 2), z, -z

    return draw, [np.exp(1 / 8)] * 2


def errors_at_stopping(draw, truth, rng):
    """Double the chains until the errors are 1% of the sds, and return the errors in MCSEs."""
    values, position, score = draw(rng, 400)
    while True:
        means = estimate(values, position, score)
        if (means.mcse <= 0.01 * values.std(axis=(1, 2), ddof=1)).all():
            return (means.mean - truth) / means.mcse
        more = zip((values, position, score), draw(rng, values.shape[2]), (2, 1, 1), strict=True)
        values, position, score = (np.concatenate([a, b], axis) for a, b, axis in more)


@pytest.mark.slow
@pytest.mark.parametrize(
    "posterior",
    [normal_sample(6), normal_sample(11), logit_beta(2, 10), lognormal(0.6)],
    ids=["normal sample of 6", "normal sample of 11", "logit of a beta", "correlated lognormal"],
)
def test_error_bars_cover_through_a_stopping_rule(posterior):
    rng = np.random.default_rng(0)
    errors = np.array([errors_at_stopping(*posterior, rng) for _ in range(400)])
    covered = np.abs(errors) < 1.96
    assert covered.mean(axis=0).min() >= 0.90
    assert covered.mean() >= 0.93
    assert errors.std() > 0.6, "the bars are needlessly wide"


@pytest.mark.slow
def test_error_bars_cover_with_as_many_terms_as_the_draws_allow():
    rng = np.random.default_rng(1)
    errors = []
    for _ in range(100):
        z = normal_chains(rng, 9)
        means = estimate(np.exp(np.moveaxis(z, 2, 0) / 2), z, -z, precision=1e-4)
        errors.append((means.mean - np.exp(1 / 8)) / means.mcse)
    assert np.mean(np.abs(errors) < 1.96) >= 0.93


def test_error_bars_cover_rare_events():
    rng = np.random.default_rng(2)
    chances = np.array([0.0003, 0.001, 0.003, 0.01, 0.1, 0.999])
    covered = []
    for _ in range(300):
        z = normal_chains(rng, 2)
        means = estimate(z[:, :, 0] < stats.norm.ppf(chances)[:, None, None], z, -z)
        covered.append(np.abs(means.mean - chances) < 1.96 * means.mcse)
    assert np.mean(covered, axis=0).min() >= 0.90


@pytest.mark.parametrize(("chains", "draws"), [(4, 400), (1, 1001), (2, 503), (3, 333), (9, 150)])
def test_gaussian_moments_are_exact_without_whitening(chains, draws):
    z = normal_chains(np.random.default_rng(3), 3, chains, draws)
    factor = np.array([[1e3, 0, 0], [0.9, 0.1, 0], [1e-3, 1e-3, 1e-3]])
    centre = np.array([5e3, -2, 0.01])
    position, score = centre + z @ factor.T, -z @ np.linalg.inv(factor)
    x = np.moveaxis(position, 2, 0)
    values = np.stack([*x, x[0] * x[1], (x[2] - centre[2]) ** 2])
    second = factor @ factor.T
    truth = [*centre, centre[0] * centre[1] + second[0, 1], second[2, 2]]
    means = estimate(values, position, score, precision=1e-4)
    assert means.order.tolist() == [1, 1, 1, 2, 2]
    np.testing.assert_allclose(means.mcse, 1e-6 * values.std(axis=(1, 2), ddof=1))
    assert (np.abs(means.mean - truth) < means.mcse).all()


def test_the_lowest_order_that_meets_the_goal_is_used():
    z = normal_chains(np.random.default_rng(4), 1)
    x = z[None, :, :, 0]
    orders = [estimate(x + 0.1 * x**2, z, -z, goal).order[0] for goal in (0.2, 0.02, 0.001)]
    assert orders == [0, 1, 2]


def test_a_quantity_unrelated_to_the_terms_keeps_its_plain_mean():
    rng = np.random.default_rng(5)
    z, values = normal_chains(rng, 3), rng.normal(size=(5, 4, 400))
    assert_plain(estimate(values, z, -z), values)


def test_a_density_that_jumps_keeps_its_plain_mean():
    z = np.abs(normal_chains(np.random.default_rng(6), 1))
    values = z[None, :, :, 0]
    assert_plain(estimate(values, z, -z), values)


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_a_score_that_is_not_finite_gives_the_plain_mean(fault):
    z = normal_chains(np.random.default_rng(7), 2)
    values, score = np.moveaxis(z, 2, 0), -z
    score[1, 5, 1] = fault
    assert_plain(estimate(values, z, score), values)


@pytest.mark.parametrize("size", [0, 500])
def test_no_coordinates_or_too_many_give_the_plain_mean(size):
    z = normal_chains(np.random.default_rng(8), 500)
    values = np.moveaxis(z[:, :, :3], 2, 0)
    assert_plain(estimate(values, z[:, :, :size], -z[:, :, :size]), values)


def test_many_group_effects_leave_the_lead_and_their_spread_corrected():
    z = normal_chains(np.random.default_rng(9), 500)
    values = [z[:, :, 0], z[:, :, 0] * z[:, :, 1], (z[:, :, 2:] ** 2).mean(axis=2), z[:, :, 9]]
    means = estimate(values, z, -z, lead=2)
    assert means.order.tolist() == [1, 2, 2, 0]
    np.testing.assert_allclose(means.mean[:3], [0, 0, 1], atol=1e-7)


@pytest.mark.parametrize("size", [1, 5, 10, 29, 30, 31, 59, 60, 61, 200])
@pytest.mark.parametrize("lead", [0, 1, 8, 40, 200])
def test_every_term_has_its_draws_and_a_mean_of_zero(size, lead):
    z = np.random.default_rng(10).normal(size=(1600, size))
    ladder = steps(z, -z, min(lead, size), most_terms(cut_folds(4, 400)))
    terms = np.vstack([np.zeros((0, 1600)), *(step.build() for step in ladder)])
    assert len(terms) * DRAWS_PER_TERM <= 1200
    assert (np.abs(terms.mean(axis=1)) <= 5 * terms.std(axis=1) / 40).all()


def ridge(curve, width):
    """A standard normal x, and y within `width` of a parabola in x."""

    def draw(rng, draws):
        x, noise = np.moveaxis(normal_chains(rng, 2, draws=draws), 2, 0)
        y = curve * x**2 + width * noise
        score = np.stack([2 * curve * x * noise / width - x, -noise / width], axis=2)
        return np.stack([x, y]), np.stack([x, y], axis=2), score

    return draw, [0, curve]


@pytest.mark.parametrize("posterior", [ridge(0.5, 0.3), normal_sample(11), logit_beta(2, 10)])
def test_every_term_has_a_mean_of_zero_on_a_skewed_posterior(posterior):
    _, position, score = posterior[0](np.random.default_rng(16), 50_000)
    ladder = steps(*(each.reshape(200_000, -1) for each in (position, score)), 0, 250)
    assert ladder[-1].order == 3
    batches = np.vstack([step.build() for step in ladder]).reshape(-1, 200, 1000).mean(axis=2)
    assert (np.abs(batches.mean(axis=1)) < 4 * stats.sem(batches, axis=1)).all()


def test_the_mean_along_a_curved_ridge_is_exact():
    draw, truth = ridge(0.5, 0.1)
    means = estimate(*draw(np.random.default_rng(17), 400))
    assert (np.abs(means.mean - truth) < means.mcse).all()
    assert means.mcse[0] < 1e-5


def test_repeated_and_idle_coordinates_do_no_harm():
    z = normal_chains(np.random.default_rng(11), 1)
    position = np.concatenate([z, z, 0 * z], axis=2)
    means = estimate(z[None, :, :, 0], position, -position)
    assert abs(means.mean[0]) < means.mcse[0] < 2e-6


def test_units_make_no_difference():
    z = normal_chains(np.random.default_rng(12), 1)
    x = np.exp(z[:, :, 0] / 2)
    units, shifts = np.array([1, 1e-20, 1e-200, 0.01]), np.array([0, 0, 0, 1e8])
    values = shifts[:, None, None] + units[:, None, None] * x
    means = controlled_means(values, z, -z, 0.001 * units, 1)
    np.testing.assert_allclose((means.mean - shifts) / units, means.mean[0], rtol=1e-5)
    np.testing.assert_allclose(means.mcse / units, means.mcse[0], rtol=1e-3)


def test_the_error_is_never_below_the_rounding_of_the_estimate():
    z = normal_chains(np.random.default_rng(13), 1)
    means = estimate(1e8 + 1e-4 * z[None, :, :, 0], z, -z)
    assert abs(means.mean[0] - 1e8) <= np.spacing(1e8) < means.mcse[0]


def test_constant_and_undefined_quantities_leave_the_others_alone():
    z = normal_chains(np.random.default_rng(14), 1)
    values = np.repeat(np.exp(z[None, :, :, 0]), 400, axis=0)
    values[200] = 0.1
    values[201:203, 0, 0] = np.nan, np.inf
    means = controlled_means(values, z, -z, np.full(400, 0.01), 1)
    alone = controlled_means(values[:1], z, -z, np.array([0.01]), 1)
    np.testing.assert_array_equal(means.mean[200:203], [0.1, np.nan, np.nan])
    np.testing.assert_array_equal(means.mcse[200:203], [0, np.nan, np.nan])
    np.testing.assert_allclose(np.delete(means.mean, [200, 201, 202]), alone.mean[0])
    np.testing.assert_allclose(np.delete(means.mcse, [200, 201, 202]), alone.mcse[0])


@pytest.mark.parametrize("chains", [1, 4, 40])
@pytest.mark.parametrize("draws", [2, 3, 4, 9, 30])
def test_short_chains_give_an_error_once_they_can(chains, draws):
    z = normal_chains(np.random.default_rng(15), 1, chains, draws)
    means = estimate(z[None, :, :, 0], z, -z)
    assert np.isfinite(means.mean[0])
    assert means.mcse[0] > 0 if draws >= 4 else np.isnan(means.mcse[0])
