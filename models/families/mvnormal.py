"""Several normal responses with correlated errors, written ``r + g + b ~ x``.

    y ~ MvNormal(mu, diag(sigma) R diag(sigma))

Each response has its own coefficients. The MLE is least squares for each, with the residuals'
covariance (divisor n).
"""

import math

from bayes_est.arrays import Tensor
from bayes_est.declarations.family import Family, Parameter
from bayes_est.declarations.priors import Prior
from bayes_est.lazy import pm, pt
from bayes_est.numerics.correlation import cholesky_rows


def distribution(mu: list[Tensor], sigma: list[Tensor], cor: list[Tensor]) -> Tensor:
    rows = [
        pt.stack(pt.broadcast_arrays(*(sd * entry for entry in row)), axis=-1)
        for sd, row in zip(sigma, cholesky_rows(cor), strict=True)
    ]
    return pm.MvNormal.dist(pt.stack(mu, axis=-1), chol=pt.stack(rows, axis=-2))


def log_density(
    y: list[Tensor], mu: list[Tensor], sigma: list[Tensor], cor: list[Tensor]
) -> Tensor:
    """Each response given those before it is normal, with a row of the Cholesky factor."""
    total = -0.5 * len(y) * math.log(2 * math.pi)
    innovations: list[Tensor] = []
    for i, row in enumerate(cholesky_rows(cor)):
        explained = sum(row[k] * innovations[k] for k in range(i))
        innovations.append(((y[i] - mu[i]) / sigma[i] - explained) / row[i])
        total = total - 0.5 * innovations[i] ** 2 - pt.log(sigma[i] * row[i])
    return total


FAMILY = Family(
    "mvnormal",
    [
        Parameter("mu", labels=list),
        Parameter("sigma", "log", role="scale", labels=list),
        Parameter("cor", prior=Prior("LKJ", eta=1), role="correlation", labels=list),
    ],
    distribution,
    support="vector",
    mean=lambda mu, sigma, cor: mu,
    description="several responses with a mean vector and a covariance",
    log_density=log_density,
    least_squares=True,
    log_concave=["identity"],
    smooth=True,
)
