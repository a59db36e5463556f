"""scikit-learn estimators over our solvers. docs/estimators.md says how they differ from its own."""

from sparsebench.estimators.classifiers import SparseLogisticRegression, SparseLogisticRegressionCV
from sparsebench.estimators.groups import GroupLasso, GroupLassoCV
from sparsebench.estimators.pursuit import OrthogonalMatchingPursuit
from sparsebench.estimators.regressors import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    MultiTaskLasso,
)

__all__ = [
    "ElasticNet", "ElasticNetCV", "GroupLasso", "GroupLassoCV", "Lasso", "LassoCV", "MultiTaskLasso",
    "OrthogonalMatchingPursuit", "SparseLogisticRegression", "SparseLogisticRegressionCV",
]  # fmt: skip
