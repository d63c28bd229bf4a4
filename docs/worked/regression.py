# %% [markdown]
# # Regression with categories
#
# **Which measurements predict the course of diabetes?**
#
# A categorical measurement becomes several columns, one for each level. The lasso selects single columns, but we want
# to keep or drop a whole measurement. So we use the group lasso, and make each measurement a *block*. A block is bgsc's
# word for what statisticians call a group: features that are selected together.
#
# The data come with scikit-learn: ten measurements of 442 patients, and how far the disease had progressed a year
# later. Their description refers to Efron, Hastie, Johnstone and Tibshirani, *Least Angle Regression*, Annals of
# Statistics, 2004. Sex is a category. We divide age and body mass index (`bmi`) into bands, as a questionnaire would,
# so that their effects can be nonlinear. Blood pressure (`bp`) and the six serum measurements, `s1` to `s6`, stay
# numerical.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import StandardScaler

from bgsc import fast, verification
from bgsc.learning import BlockSparseRegressor, BlockSparseRegressorCV
from bgsc.plots import plot_cross_validation, plot_path

SEED = 0
data = load_diabetes(as_frame=True, scaled=False)
patients, y = data.data, data.target
features = pd.get_dummies(
    patients.assign(
        sex=patients["sex"].astype("category"),
        age=pd.cut(patients["age"], [0, 30, 40, 50, 60, np.inf], right=False),
        bmi=pd.cut(patients["bmi"], [0, 25, 30, 35, np.inf], right=False),
    )
)
blocks = [column.split("_")[0] for column in features]
sizes = pd.Series(blocks).value_counts()
print(sizes.to_dict())

# %% [markdown]
# We keep a column for every level, with no reference level. The columns of a category are then collinear with the
# intercept, but the penalty picks one solution. If we dropped a level, the penalised fit would depend on which level it
# was.
#
# The penalty depends on the columns' units, and by default bgsc does not scale the columns. So we standardise them,
# with the means and standard deviations of the training patients alone. The correlations of $k$ such columns with noise
# have about $\sqrt k$ times the norm of one column's, which would favour large blocks. A weight of $\sqrt k$ on the
# block's penalty corrects for that.
#
# Cross-validation chooses λ. The folds are shuffled, in case the rows are in some order.

# %%
train, test = train_test_split(features.index, test_size=0.3, random_state=SEED)
scaler = StandardScaler().set_output(transform="pandas").fit(features.loc[train])
scaled = scaler.transform(features)
weights = np.sqrt(sizes)
folds = KFold(5, shuffle=True, random_state=SEED)

search = BlockSparseRegressorCV(blocks=blocks, weights=weights, lams=30, cv=folds).fit(scaled.loc[train], y[train])
print(f"λ = {search.lam_:.0f} keeps {search.active_labels_}")
plot_cross_validation(search)
plt.show()

# %% [markdown]
# The curve is flat around its minimum, so a much larger λ predicts almost as well. For a shorter list of measurements,
# take the largest λ whose error is within one standard error of the minimum.

# %%
errors = pd.DataFrame(search.mse_path_, index=search.lams_)
mean, standard_error = errors @ search.fold_weights_ / search.fold_weights_.sum(), errors.sem(axis=1)
lam = mean.index[mean <= mean.min() + standard_error[search.lam_]].max()
short = BlockSparseRegressor(blocks=blocks, weights=weights, lam=lam).fit(scaled.loc[train], y[train])
print(f"λ = {lam:.0f} keeps {short.active_labels_}")

# %% [markdown]
# The *path* is the solution at each λ, and shows the order in which the measurements enter as λ falls. To compute it,
# we ask the estimator for the `Problem` that it solves.
#
# **In a `Problem`, `X` is the response**, our `y`. The design matrix is `D`, and bgsc calls its columns *atoms*.
#
# `s5` enters first. Then come blood pressure, `s3` and body mass index, whose four bands enter together.

# %%
problem = search.problem(scaled.loc[train], y[train])
path = fast.path(problem, search.lams_)
order = list(dict.fromkeys(label for solution in path for label in solution.active_labels))
print("in order of entry:", order)
plot_path(problem, search.lams_, path)
plt.show()

# %% [markdown]
# With every model chosen, we score them on the patients who were held out.

# %%
models = {
    "blocks, least error": (search, scaled),
    "blocks, one standard error": (short, scaled),
    "lasso": (LassoCV(cv=folds, max_iter=100_000).fit(scaled.loc[train], y[train]), scaled),
    "least squares": (LinearRegression().fit(scaled.loc[train], y[train]), scaled),
    "least squares, no bands": (LinearRegression().fit(patients.loc[train], y[train]), patients),
    "the training mean": (DummyRegressor().fit(scaled.loc[train], y[train]), scaled),
}
scores = {name: model.score(columns.loc[test], y[test]) for name, (model, columns) in models.items()}
for name, score in scores.items():
    print(f"{name:<28} R² = {score:5.2f}")

# %% [markdown]
# The group lasso predicts about as well as the lasso and least squares on the same columns. Its advantage is that it
# selects whole measurements, and the shorter list loses little accuracy.
#
# Least squares on the original, unbanded measurements does best, here and on most other splits. Banding loses more
# information than the nonlinear effects gain. Few patients are held out, so another `SEED` can move every fitted
# model's R² by 0.1 or more. The first four measurements are selected for other seeds too, while the weaker ones vary.
#
# Last, `certify` checks that the coefficients minimise the stated objective. It cannot tell whether the model is a good
# one: the held-out scores measure that.

# %%
certificate = verification.certify(problem, search.solution_)
print(f"{certificate.verdict}: {certificate.reason}")
