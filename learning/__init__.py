"""scikit-learn estimators: group lasso regression and classification, sparse coding, and dictionary learning.

Here X follows scikit-learn: it is samples × features. In `bgsc.Problem`, X is the response instead. A block is a set of
features or atoms that are selected together, which statisticians call a group.
"""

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
