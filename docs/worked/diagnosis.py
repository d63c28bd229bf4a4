# %% [markdown]
# # A binary outcome
#
# **Which measurements of a cell nucleus tell a malignant tumour from a benign one?**
#
# The data come with scikit-learn: 569 samples from the Wisconsin Diagnostic Breast Cancer set, by Wolberg, Street and
# Mangasarian. Ten measurements were each summarised in three ways: their mean, their standard error and their worst
# value. Once a measurement has been taken, all three summaries are available, so we want to keep or drop them together.
#
# We fit a logistic group lasso, in which each measurement is a *block* of three features. A block is bgsc's word for
# what statisticians call a group: features that are selected together.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from bgsc import verification
from bgsc.learning import BlockSparseLogisticRegression, BlockSparseLogisticRegressionCV
from bgsc.plots import plot_cross_validation

data = load_breast_cancer(as_frame=True)
features, is_benign = data.data, data.target
diagnosis = is_benign.map({0: "malignant", 1: "benign"})
blocks = np.array([name.removeprefix("mean ").removeprefix("worst ").removesuffix(" error") for name in features])
train, test, y_train, y_test = train_test_split(features, diagnosis, stratify=diagnosis, random_state=0)

# %% [markdown]
# ## Fit
#
# The summaries have very different units, so we standardise each block. `weights="sqrt"` multiplies each block's
# penalty by the square root of its size. We want a short list of measurements, so `rule="1se"` takes the largest λ
# whose cross-validated deviance is within one standard error of the minimum.
#
# Then `certify` checks that the fit minimises its objective. It takes the `Problem` that the estimator solved. **In a
# `Problem`, `X` is the response**, here the diagnoses, and `D` is the design matrix.

# %%
options = {"blocks": blocks, "weights": "sqrt", "standardize": "blocks"}
model = BlockSparseLogisticRegressionCV(lams=20, rule="1se", **options).fit(train, y_train)
print(f"λ = {model.lam_:.3g} keeps {model.active_labels_}")
plot_cross_validation(model)
plt.show()

certificate = verification.certify(model.problem(train, y_train), model.solution_)
print(certificate)

# %% [markdown]
# ## Refit
#
# The penalty shrinks the coefficients that it keeps, so they understate the odds ratios. To estimate those, refit the
# selected measurements with almost no penalty. We keep a slight ridge penalty, because so many features can separate
# the training labels, and an unpenalised fit would then have infinite coefficients.
#
# The refit's usual standard errors would be too small, since the same data selected its features. So we compare the two
# fits by their accuracy on the held-out samples.

# %%
kept = features.columns[np.isin(blocks, model.active_labels_)]
centres, spreads = train[kept].mean(), train[kept].std()
refit = LogisticRegression(C=10, max_iter=10_000).fit((train[kept] - centres) / spreads, y_train)
accuracies = {"penalised": model.score(test, y_test), "refit": refit.score((test[kept] - centres) / spreads, y_test)}
print(accuracies)

penalised = pd.Series(model.coef_[0], features.columns)[kept] * spreads
log_odds = pd.DataFrame({"penalised": penalised, "refit": refit.coef_[0]})  # per standard deviation
print(log_odds.round(2))

# %% [markdown]
# ## Stability
#
# Would other patients have given the same list? We fit random halves of the training samples, and count how often each
# measurement is selected. The loss is a sum over the samples and not a mean, so we halve λ for half of the samples.

# %%
half_model = BlockSparseLogisticRegression(lam=model.lam_ / 2, **options)
counts = []
for seed in range(40):
    half, _, y_half, _ = train_test_split(train, y_train, train_size=0.5, stratify=y_train, random_state=seed)
    counts.append(half_model.fit(half, y_half).active_blocks_)
shares = pd.Series(np.mean(counts, axis=0), model.block_labels_).sort_values()
shares.plot.barh(xlabel="share of the halves that keep it")
plt.tight_layout()
plt.show()

# %% [markdown]
# Radius and texture are selected in nearly every half. Some other measurements are selected in only some halves, so
# their place on our list is weak evidence that they matter.
