"""Dictionary learning with intra-block coherence suppression, and scikit-learn estimators. Here rows are samples."""

from bgsc.learning._classifier import BlockSparseClassifier
from bgsc.learning._coders import BlockSparseCoder
from bgsc.learning._learner import ICSDictionaryLearning
from bgsc.learning._logistic import BlockSparseLogisticRegression, BlockSparseLogisticRegressionCV
from bgsc.learning._regressors import BlockSparseRegressor, BlockSparseRegressorCV

__all__ = [
    "BlockSparseClassifier",
    "BlockSparseCoder",
    "BlockSparseLogisticRegression",
    "BlockSparseLogisticRegressionCV",
    "BlockSparseRegressor",
    "BlockSparseRegressorCV",
    "ICSDictionaryLearning",
]
