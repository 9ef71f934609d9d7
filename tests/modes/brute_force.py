"""Posterior means and maxima of small models with several modes, on grids that cover them all.

Nothing here uses bayes_est. Predictors must have mean zero, so that a default prior at their means
is a prior on the intercept. `priors` maps each name to a frozen SciPy distribution.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize, special, stats


@dataclass(frozen=True)
class Answer:
    means: dict
    errors: dict
    """Of the means: their change on a coarser grid."""
    maximum: float
    """The highest log-likelihood."""
    loglik: object = None
    """The log-likelihood of a dict of values, where ours rests on an approximate integral."""


def priors_of(fit):
    """The priors that a formula fit states, as SciPy's distributions."""
    twins = {
        "Normal": lambda mu, sigma: stats.norm(mu, sigma),
        "HalfNormal": lambda sigma: stats.norm(0, sigma),
        "HalfStudentT": lambda nu, sigma: stats.t(nu, 0, sigma),
        "Gamma": lambda alpha, beta: stats.gamma(alpha, scale=1 / beta),
    }
    names, stated = fit.problem.layout.names, fit.problem.priors
    return {names[at]: twins[s.prior.name](**s.prior.arguments) for at, s in stated.items()}


def averaged(log_weights, values, maximum, loglik=None):
    """The means on a grid, and their distance from those on every other point of it."""
    weights = np.exp(log_weights - log_weights.max())
    half = weights * (np.indices(weights.shape).sum(axis=0) % 2)
    means, coarse = (
        {name: float(np.sum(w * value) / w.sum()) for name, value in values.items()}
        for w in (weights, half)
    )
    return Answer(means, {n: abs(means[n] - coarse[n]) for n in means}, float(maximum), loglik)


def integrate_coefficients(products, pull, priors):
    """For a likelihood exp(pull·β − β·products·β / 2): the log integral and the means of β."""
    mean, precision = np.array([[p.mean(), 1 / p.var()] for p in priors]).T
    products, pull = products + np.diag(precision), pull + precision * mean
    beta = np.linalg.solve(products, pull[..., None])[..., 0]
    return (np.vecdot(beta, pull) - np.linalg.slogdet(products)[1]) / 2, np.moveaxis(beta, -1, 0)


def profile(cross, count):
    """A normal log-likelihood maximised over coefficients and scale, from [X, y]ᵀW[X, y]."""
    beta = np.linalg.solve(cross[..., :-1, :-1], cross[..., :-1, -1:])[..., 0]
    squares = cross[..., -1, -1] - np.vecdot(beta, cross[..., :-1, -1])
    return -count / 2 * (np.log(2 * np.pi * squares / count) + 1)


def gaussian_groups(data, priors):
    """``y ~ x + (1 | g)``, over the ratio of the two sds and sigma."""
    g, joined = data["g"], np.column_stack([np.ones(len(data["y"])), data["x"], data["y"]])
    sizes, rows = np.bincount(g), len(g)
    means = np.array([np.bincount(g, column) / sizes for column in joined.T]).T
    within = (joined - means[g]).T @ (joined - means[g])

    def at(ratio):
        inflation = 1 + sizes * ratio[:, None] ** 2
        cross = within + np.einsum("rj,ja,jb->rab", sizes / inflation, means, means)
        return cross, np.log(inflation).sum(axis=1) / 2

    cross, volume = at(np.append(0, np.geomspace(1e-3, 1e4, 8000)))
    maximum = np.max(profile(cross, rows) - volume)
    ratio = np.exp(np.arange(-12, 8, 0.04))
    sigma = np.exp(np.arange(-5.5, 2, 0.4 / np.sqrt(rows))) * np.std(data["y"])
    cross, volume = at(ratio)
    cross, tau = cross[:, None] / sigma[:, None, None] ** 2, ratio[:, None] * sigma
    coefficients = priors["Intercept"], priors["x"]
    evidence, beta = integrate_coefficients(cross[..., :2, :2], cross[..., :2, 2], coefficients)
    weights = evidence - cross[..., 2, 2] / 2 - volume[:, None] - (rows - 1) * np.log(sigma)
    weights += priors["sigma"].logpdf(sigma) + priors["sd(Intercept|g)"].logpdf(tau) + np.log(tau)
    values = {"Intercept": beta[0], "x": beta[1], "sigma": sigma, "sd(Intercept|g)": tau}
    return averaged(weights, values, maximum)


def meta_analysis(data, priors):
    """``y ~ 1 + (1 | g)`` with known errors, over the sd."""
    y, tau = np.asarray(data["y"]), np.exp(np.arange(-16, 9, 0.005))
    precision = 1 / (np.asarray(data["se"]) ** 2 + tau[:, None] ** 2)
    total, pull = precision.sum(axis=1), precision @ y
    base = (np.log(precision / (2 * np.pi)).sum(axis=1) - precision @ y**2) / 2
    evidence, (mean,) = integrate_coefficients(
        total[:, None, None], pull[:, None], [priors["Intercept"]]
    )
    weights = base + evidence + priors["sd(Intercept|g)"].logpdf(tau) + np.log(tau)
    values = {"Intercept": mean, "sd(Intercept|g)": tau}
    return averaged(weights, values, np.max(base + pull**2 / total / 2))


def varying_spread(data, priors):
    """``y ~ x`` with ``sigma ~ x``, over the two coefficients of log sigma."""
    x, y, rows = data["x"], data["y"], len(data["y"])
    joined = np.column_stack([np.ones(rows), x, y])

    def at(slopes):
        return np.einsum("sn,na,nb->sab", np.exp(-2 * slopes[:, None] * x), joined, joined)

    maximum = np.nanmax(profile(at(np.linspace(-4, 4, 4001) / x.std()), rows))
    slope = np.arange(-4, 4, 0.2 / np.sqrt(rows)) / x.std()
    level = np.arange(-4, 3, 0.35 / np.sqrt(rows)) + np.log(y.std())
    cross = at(slope)[:, None] * np.exp(-2 * level)[:, None, None]
    coefficients = priors["Intercept"], priors["x"]
    evidence, beta = integrate_coefficients(cross[..., :2, :2], cross[..., :2, 2], coefficients)
    weights = evidence - cross[..., 2, 2] / 2 - rows * level
    weights += priors["sigma.Intercept"].logpdf(level) + priors["sigma.x"].logpdf(slope)[:, None]
    values = {"Intercept": beta[0], "x": beta[1], "sigma.Intercept": level}
    return averaged(weights, values | {"sigma.x": slope[:, None]}, maximum)


def robust_regression(data, priors, noise):
    """``y ~ x`` under Student's t: a coarse grid of lines, and a fine one wherever that is high.

    `noise` is roughly the sd of the tightest rows, which sets the grid's step.
    """
    x, y, rows = data["x"], data["y"], len(data["y"])
    square = np.exp(np.arange(np.log(noise**2 / 300), np.log(3000 * y.var()), 2.2 / np.sqrt(rows)))
    nu = np.exp(np.arange(np.log(0.2), np.log(250), 0.18))[:, None]
    sigma = np.sqrt(square / nu)  # The likelihood needs only Σ log(1 + r² / (nu sigma²)).
    constant = -rows * (special.betaln(nu / 2, 0.5) + np.log(square) / 2)
    prior = priors["nu"].logpdf(nu) + priors["sigma"].logpdf(sigma) + np.log(nu * sigma)

    def at(a, b):
        found = np.empty((4, len(a)))
        for part in np.array_split(np.arange(len(a)), 1 + len(a) // 64):
            squares = (y - a[part, None] - b[part, None] * x) ** 2
            sums = np.log1p(squares[:, None] / square[:, None]).sum(axis=2)
            loglik = constant - (nu + 1) / 2 * sums[:, None]
            top = loglik.max(axis=(1, 2))
            weights = np.exp(loglik - top[:, None, None] + prior).reshape(len(part), -1)
            mass, with_sigma, with_nu = (
                np.stack([sigma**0, sigma, nu + 0 * sigma]).reshape(3, -1) @ weights.T
            )
            found[:, part] = top, top + np.log(mass), with_sigma / mass, with_nu / mass
        return found

    bulk = 1.5 * np.median(np.abs(x - np.median(x)))
    steps = noise / np.sqrt(rows) * np.array([1.1, 1.1 / np.sqrt(bulk * x.std())])
    pairs = np.triu_indices(rows, 1)
    slopes = (y[pairs[0]] - y[pairs[1]]) / (x[pairs[0]] - x[pairs[1]])
    low, high = np.quantile(slopes, [0.1, 0.9]) + np.array([-1, 1])
    # Lines are placed at the median x, about which the bulk of the rows turns them.
    heights = np.arange(*np.quantile(y, [0.03, 0.97]) + np.array([-1, 1]), steps[0])
    height, b = np.meshgrid(heights, np.arange(min(low, -1), max(high, 1), steps[1]), indexing="ij")
    a, found = height - b * np.median(x), np.full((4, *b.shape), -np.inf)
    todo = np.ones(b.shape, dtype=bool)
    for stride, depth in ((16, 60), (4, 28), (1, 0)):
        chosen = todo & (np.indices(b.shape) % stride == 0).all(axis=0)
        found[:, chosen] = at(a[chosen], b[chosen])
        todo = ndimage.maximum_filter(found[1] > found[1].max() - depth, 2 * stride - 1 + 2)
        if stride == 4:
            # The fine grid need not go where the posterior is nothing.
            todo = ndimage.maximum_filter(found[1] > found[1].max() - 17, 2 * stride + 1)
            found[1, ~todo] = -np.inf

    def loss(p):
        return -stats.t.logpdf(y, np.exp(p[3]), p[0] + p[1] * x, np.exp(p[2])).sum()

    peaks = np.flatnonzero(
        (found[0] == ndimage.maximum_filter(found[0], 9)) & (found[0] > found[0].max() - 3)
    )
    starts = [[a.flat[k], b.flat[k], *np.log(found[2:].reshape(2, -1)[:, k])] for k in peaks[:6]]
    limits = [(None, None)] * 3 + [(np.log(0.2), 14)]
    maximum = max(-optimize.minimize(loss, start, bounds=limits).fun for start in starts)
    weights = found[1] + priors["Intercept"].logpdf(a) + priors["x"].logpdf(b)
    values = {"Intercept": a, "x": b, "sigma": found[2].clip(0), "nu": found[3].clip(0)}
    return averaged(weights, values, maximum)


class Clusters:
    """The log-likelihood of Poisson or binary rows in groups of one size, by the trapezoid rule."""

    def __init__(self, data, family, step=0.45):
        groups = data["g"].max() + 1
        self.x, self.y = (np.reshape(data[c], (groups, -1)).T[:, None] for c in "xy")
        self.poisson = family == "poisson"
        self.constant = -special.gammaln(self.y + 1).sum()
        self.step = step

    def __call__(self, a, b, tau):
        """At m values of the coefficients, and one sd."""
        # A group of all successes has a cliff, which a large sd makes narrow beside its tail.
        step = self.step / (1 if self.poisson else np.clip(tau / 4, 1, 8))
        even = np.arange(-6, 6.001, step)
        nodes, weights = 2 * np.sinh(even / 2), step * np.cosh(even / 2)
        eta = np.reshape(a, (-1, 1)) + np.reshape(b, (-1, 1)) * self.x
        total, linear = self.y.sum(axis=0), (self.y * eta).sum(axis=0)
        if self.poisson:
            eta = special.logsumexp(eta, axis=0, keepdims=True)
        mean = np.exp if self.poisson else special.expit
        low, high = np.full((2, *linear.shape), [[[-1.0]], [[1.0]]]) * (30 + np.abs(eta).max())
        for _ in range(17):  # Bisection finds each group's mode, whatever its start.
            u = (low + high) / 2
            rises = tau**2 * (total - mean(eta + u).sum(axis=0)) > u
            low, high = np.where(rises, u, low), np.where(rises, high, u)
        fitted = mean(eta + u)
        bend = (fitted if self.poisson else fitted * (1 - fitted)).sum(axis=0) + 1 / tau**2
        u = u + (total - fitted.sum(axis=0) - u / tau**2) / bend
        u = u[..., None] + nodes / np.sqrt(bend)[..., None]
        with np.errstate(over="ignore"):
            each = eta[..., None] + u
            cumulant = (
                np.exp(each) if self.poisson else np.maximum(each, 0) + np.log1p(np.exp(-abs(each)))
            )
            logp = total[..., None] * u - cumulant.sum(axis=0)
        logp -= u**2 / (2 * tau**2)
        top = logp.max(axis=-1)
        each = top + np.log(
            np.exp(logp - top[..., None]) @ weights / np.sqrt(2 * np.pi * bend) / tau
        )
        return (each + linear).sum(axis=1) + self.constant


def _newton(f, beta, root):
    """The top of a concave function of two coefficients, and the root of its inverse curvature."""
    design = 0.3 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1]])
    for _ in range(60):
        v = f(*(beta + design @ root.T).T)
        slope, cross = np.array([v[1] - v[2], v[3] - v[4]]) / 0.6, v[5] - v[1] - v[3] + v[0]
        bend = -np.array([[v[1] + v[2] - 2 * v[0], cross], [cross, v[3] + v[4] - 2 * v[0]]]) / 0.09
        sizes, axes = np.linalg.eigh(bend)
        turn = axes / np.sqrt(np.clip(sizes, 0.1, None))
        root, move = root @ turn, slope @ turn
        beta = beta + root @ move / max(1, np.linalg.norm(move) / 3)
        if move @ move < 0.1:
            break
    return beta, root, v[0] + move @ move / 2


def clustered(data, priors, family):
    """``y ~ x + (1 | g)``, over the sd. Given that, the coefficients' posterior is log-concave."""
    loglik, names = Clusters(data, family), ("Intercept", "x", "sd(Intercept|g)")
    grid = np.arange(-8, 12, 0.22)
    # The steps shrink where the sd is large enough to be well determined.
    log_tau = grid - 0.6 * np.logaddexp(0, grid + 1)
    log_step = np.log(1 - 0.6 * special.expit(grid + 1))
    points, weights = np.polynomial.hermite_e.hermegauss(7)
    z = np.stack(np.meshgrid(points, points)).reshape(2, -1)
    log_weights = np.log(np.outer(weights, weights).ravel()) + (z**2).sum(axis=0) / 2
    (centre, slope), (width, reach) = (
        [getattr(priors[n], m)() for n in names[:2]] for m in ("mean", "std")
    )
    beta, root, found = np.array([centre, 0.0]), 0.1 * np.eye(2), []
    for tau in np.exp(log_tau):

        def logp(a, b, tau=tau):
            return (
                loglik(a, b, tau) - ((a - centre) / width) ** 2 / 2 - ((b - slope) / reach) ** 2 / 2
            )

        beta, root, top = _newton(logp, beta, root)
        nodes = beta[:, None] + root @ z
        shares = np.exp(logp(*nodes) - top + log_weights)
        mass = top + np.log(shares.sum() * abs(np.linalg.det(root)))
        found.append([mass, *nodes @ shares / shares.sum(), loglik(*beta, tau)[0]])
        if tau > 10 and mass < max(each[0] for each in found) - 25:
            break
    mass, a, b, heights = np.transpose(found)
    log_tau, log_step = log_tau[: len(found)], log_step[: len(found)]
    fine = Clusters(data, family, step=0.15)
    peaks = (heights == ndimage.maximum_filter1d(heights, 5)) & (heights > heights.max() - 6)
    tops = [
        optimize.minimize(lambda p: -fine(p[0], p[1], abs(p[2]) + 1e-6)[0], start, tol=1e-3).fun
        for start in np.column_stack([a, b, np.exp(log_tau)])[peaks][[0, -1]]
    ]
    weights = mass + priors[names[2]].logpdf(np.exp(log_tau)) + log_tau + log_step
    values = dict(zip(names, [a, b, np.exp(log_tau)], strict=True))
    return averaged(
        weights,
        values,
        -min(tops),
        lambda p: fine(*(p[n] for n in names[:2]), p[names[2]] + 1e-6)[0],
    )


def curve_with_linear_part(columns, y, priors, log_prior, values):
    """Normal rows about ``columns @ β``, over a grid of columns (grid, rows, k) and sigma.

    `priors` are of β, each with mean zero and one sd, and then of sigma.
    """
    *coefficients, noise = priors.values()
    rows, width = len(y), coefficients[0].std()
    sizes, axes = np.linalg.eigh(columns.mT @ columns)
    along = np.vecdot(axes.mT, (y @ columns)[..., None, :])
    explained = np.sum(along**2 / np.maximum(sizes, 1e-9), axis=-1)
    maximum = -rows / 2 * (np.log(2 * np.pi * (y @ y - explained.max()) / rows) + 1)
    least = np.log((y @ y - explained.max()) / rows) / 2
    sigma = np.exp(least + np.arange(-0.6, 1.2, 0.5 / np.sqrt(rows)))
    shrunk = sizes[..., None] + (sigma / width) ** 2
    weights = (np.sum(along[..., None] ** 2 / shrunk, axis=-2) - y @ y) / (2 * sigma**2)
    weights += -np.log(shrunk).sum(axis=-2) / 2 - (rows - len(coefficients) - 1) * np.log(sigma)
    beta = np.moveaxis(axes @ (along[..., None] / shrunk), -2, 0)
    means = dict(zip(priors, [*beta, sigma], strict=True))
    means |= {name: value[..., None] for name, value in values.items()}
    return averaged(weights + noise.logpdf(sigma) + log_prior[..., None], means, maximum)


def periodic(t, y, shortest, longest, width):
    """A level, a sine and a cosine under Normal(0, width), and a uniform period."""
    count = int(40 * np.ptp(t) * np.sqrt(len(t) / 30) / shortest) * 3
    edges = np.linspace(longest**-0.5, shortest**-0.5, count + 1)
    period = ((edges[1:] + edges[:-1]) / 2) ** -2
    angle = 2 * np.pi * t / period[:, None]
    columns = np.stack([angle**0, np.sin(angle), np.cos(angle)], axis=-1)
    priors = dict.fromkeys(["level", "sine", "cosine", "sigma"], stats.norm(0, width))
    return curve_with_linear_part(columns, y, priors, 1.5 * np.log(period), {"period": period})


def bump(t, y, narrowest, widest, width):
    """A bell of height Normal(0, width), uniformly placed in (0, 100), with a uniform sd."""
    place = (np.arange(1000) + 0.5)[:, None] / 10
    # Midpoints in an angle crowd towards both ends of the range, where the density is cut off.
    angle = (np.arange(36) + 0.5) * np.pi / 36
    spread = narrowest + (widest - narrowest) * (1 - np.cos(angle)) / 2
    columns = np.exp(-0.5 * ((t - place[..., None]) / spread[:, None]) ** 2)[..., None]
    priors = dict.fromkeys(["height", "sigma"], stats.norm(0, width))
    values = {"place": place + 0 * spread, "spread": spread + 0 * place}
    return curve_with_linear_part(columns, y, priors, np.log(np.sin(angle)) + 0 * place, values)
