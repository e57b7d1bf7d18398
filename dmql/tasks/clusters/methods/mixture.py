"""Gaussian mixtures, fitted by scikit-learn's EM from the clusters of k-means."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmql.kernels.points.kmeans import kmeans
from dmql.kernels.workers import abandonable
from dmql.planner.arrays import Array
from dmql.planner.features.rows import Rows
from dmql.tasks.clusters.model import Clustering, Fit
from dmql.tasks.clusters.problem import ClusterMethod, K, Problem
from dmql.tasks.shared.distances.pairs import blocks

_SAMPLE_ROWS, _MOST_CORRELATED = 100_000, 64
_BLUR_OF_NUMBERS, _BLUR_OF_CATEGORIES = 1e-6, 0.05
"""Added to variances. A category, being constant in a cluster, would outweigh every number."""


@dataclass(frozen=True)
class Mixture(Clustering):
    means: Array
    whiteners: Array
    """For each component, the matrix or else the factors that make it a standard normal."""
    log_heights: Array

    @property
    def label_count(self) -> int:
        return len(self.means)

    def labels(self, rows: Rows) -> Array:
        return self.labels_of(self.space.points(rows))

    def labels_of(self, points: Array) -> Array:
        labels = np.empty(points.shape[1], np.int64)
        for block in blocks(len(labels), 8 * len(points)):
            densities = []
            for mean, whitener in zip(self.means, self.whiteners, strict=True):
                gaps = points[:, block].T - mean
                gaps = gaps @ whitener if whitener.ndim == 2 else gaps * whitener
                densities.append(np.einsum("rd,rd->r", gaps, gaps) / -2)
            labels[block] = (np.transpose(densities) + self.log_heights).argmax(axis=1)
        return labels


def _fit(problem: Problem) -> Fit:
    k, points = problem.k(), problem.points
    means, labels = kmeans(points, k, problem.random)
    has_categories = any(feature.is_category for feature in problem.rows.features)
    # In these units, one blur for all dimensions gives each its own.
    units = np.where(points.std(axis=1) > 0, points.std(axis=1), 1)
    if has_categories:
        is_category = [not term.is_number for term in problem.space.matrix.terms]
        units[is_category] = np.sqrt(_BLUR_OF_CATEGORIES / _BLUR_OF_NUMBERS)
    if len(problem) < 2:
        alone = Mixture(problem.space, means, 1 / units[None], np.zeros(1))
        return Fit(alone, labels, columns=(("weight", np.ones(1)),))
    fitted = abandonable(lambda: _em(points.T / units, means / units, labels))
    whiteners = fitted.precisions_cholesky_
    diagonals = whiteners if whiteners.ndim == 2 else np.diagonal(whiteners, axis1=1, axis2=2)
    model = Mixture(
        problem.space,
        fitted.means_ * units,
        whiteners / (units if whiteners.ndim == 2 else units[:, None]),
        np.log(fitted.weights_) + np.log(diagonals).sum(axis=1),
    )
    if not fitted.converged_:
        problem.notices.append(f"EM had not settled after {fitted.n_iter_} steps.")
    return Fit(model, model.labels_of(problem.points), columns=(("weight", fitted.weights_),))


def _em(points: Array, means: Array, labels: Array) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    k, width = means.shape
    is_full = width <= _MOST_CORRELATED and len(points) > 2 * k * width
    precisions = 1 / ((points - means[labels]).var(axis=0) + _BLUR_OF_NUMBERS)
    mixture = GaussianMixture(
        k,
        covariance_type="full" if is_full else "diag",
        reg_covar=_BLUR_OF_NUMBERS,
        init_params="random_from_data",  # The cheapest, since all of it is replaced.
        random_state=0,
        weights_init=np.bincount(labels, minlength=k) / len(labels),
        means_init=means,
        precisions_init=np.array([np.diag(precisions) if is_full else precisions] * k),
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        return mixture.fit(points)


METHOD = ClusterMethod(
    ("em", "gaussian_mixture", "gmm"),
    "A mixture of Gaussians, for clusters that are stretched, tilted or of unequal spread.",
    Mixture,
    _fit,
    (K,),
    sample_rows=_SAMPLE_ROWS,
)
