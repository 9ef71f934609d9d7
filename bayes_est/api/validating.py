"""The methods of `Fit` that check a model, or score it against others."""

from typing import Any

import pandas as pd

from bayes_est.runner.record import FitRecord


class Validating(FitRecord):
    def loo(self, by: Any = None, refit: bool | None = None) -> Any:
        """Leave-one-out cross-validation: ``elpd = Σ log p(yᵢ | y₋ᵢ)``.

        Each term comes from Pareto-smoothed importance sampling. Where the Pareto shape is too
        high, the model is refitted without the row, under the same priors and encoding. The effects
        of a group that loses its last row are integrated out.

        Parameters
        ----------
        by : str, list of str or array, optional
            Leave out whole groups, each scored by its joint density: a column that the model uses,
            several, or a value for each row.
        refit : bool, optional
            By default the refits are made if they are quick. True makes them all. False makes none,
            and without `by` gives the values of ``az.loo``.

        Returns
        -------
        arviz.ELPDData
            It also has ``mcse``, the Monte Carlo error of ``elpd``; ``refitted``, for each row;
            and ``doubts``, which says why any refit cannot be trusted.

        Examples
        --------
        >>> import bayes_est as be
        >>> fit = be.fit("y ~ 1", {"y": [1, 2, 3, 4, 5, 6, 7, 50]}, seed=1)
        >>> fit.loo().refitted.to_numpy().nonzero()[0].tolist()
        [7]
        """
        from bayes_est.comparison.loo import loo

        return loo(self, by, refit)

    def kfold(
        self, k: int | None = None, by: Any = None, *, stratify: Any = None, seed: int = 0
    ) -> Any:
        """K-fold cross-validation: ``elpd = Σ log p(yᵢ | the folds without i)``, by k refits.

        Parameters
        ----------
        k : int, default 10
            Or as many as there are observations or groups, if that is fewer.
        by : str, list of str or array, optional
            As for `loo`: keep each group in one fold, and score it by its joint density.
        stratify : str, list of str or array, optional
            Spread each of its values evenly over the folds. By default, without `by`, that is done
            for the response's levels or ranges and for censoring.
        seed : int
            Of the folds. It is not the fit's, so that fits of the same rows get the same folds.

        Returns
        -------
        arviz.ELPDData
            It also has ``mcse`` and ``doubts``, as from `loo`, and ``folds``.

        Examples
        --------
        >>> import bayes_est as be
        >>> result = be.fit("body_mass_g ~ species", be.penguins(), seed=1).kfold(3)
        >>> result.folds.sum().tolist()
        [114, 114, 114]
        """
        from bayes_est.comparison.kfold import kfold

        return kfold(self, k, by, stratify, seed)

    def log_evidence(self) -> Any:
        """The log marginal likelihood, ``log ∫ p(y | θ) p(θ) dθ``, by bridge sampling.

        The difference between two fits of the same data is their log Bayes factor.

        Returns
        -------
        LogEvidence
            ``value``, its Monte Carlo error ``mcse``, ``ok``, and the ``doubts`` if it is not.

        Raises
        ------
        BayesEstError
            If a prior is a default or is improper, since the value would rest on it.

        Examples
        --------
        Under a uniform prior, each count from 0 to 9 has probability 1/10.

        >>> import bayes_est as be
        >>> data, priors = {"y": [3], "n": [9]}, {"Intercept": be.Prior("Logistic", mu=0, s=1)}
        >>> fit = be.fit("y ~ 1", data, family="binomial", trials="n", priors=priors, seed=1)
        >>> round(fit.log_evidence().value, 1)
        -2.3
        """
        from bayes_est.comparison.evidence import log_evidence

        return log_evidence(self)

    def r2(self) -> pd.DataFrame:
        """Bayesian R²: ``var(μ) / (var(μ) + var(y - μ))`` over the rows' expected values μ.

        Returns
        -------
        pandas.DataFrame
            ``lms mcse sd lower upper mle mle_se`` of ``R2``. With group terms, ``R2 marginal`` has
            the same denominator, and leaves the group effects out of the numerator.

        Examples
        --------
        >>> import bayes_est as be
        >>> fit = be.fit("body_mass_g ~ flipper_length_mm", be.penguins(), seed=1)
        >>> print(fit.r2().loc["R2", ["lms", "mle"]].round(2).tolist())
        [0.76, 0.76]
        """
        from bayes_est.goodness_of_fit.variance import r2

        return r2(self)

    def to_arviz(self, draws: int | None = None) -> Any:
        """`idata`, with the further groups that ArviZ's checks of a model read.

        These are ``observed_data``, ``constant_data``, ``log_likelihood``, ``log_prior``,
        ``prior``, ``prior_predictive`` and ``posterior_predictive``; and for a formula
        ``posterior_expected``, each row's expected response.

        Parameters
        ----------
        draws : int, optional
            The most draws of each chain to keep, evenly spaced. By default all are, unless a group
            would then hold more than 25 million numbers.

        Returns
        -------
        xarray.DataTree

        Examples
        --------
        >>> import bayes_est as be
        >>> tree = be.fit("body_mass_g ~ species", be.penguins(), seed=1).to_arviz(draws=100)
        >>> tree["log_likelihood"]["body_mass_g"].shape
        (4, 100, 342)
        """
        from bayes_est.goodness_of_fit.arviz_tree import to_arviz

        return to_arviz(self, draws)

    def sensitivity(self) -> pd.DataFrame:
        """How far each posterior moves when the prior or the likelihood is raised to a power.

        The columns are ArviZ's: ``prior`` and ``likelihood`` measure the movement, of which more
        than 0.05 counts, and ``diagnosis`` puts the pair into words.
        """
        from bayes_est.comparison.prior_sensitivity import sensitivity

        return sensitivity(self)
