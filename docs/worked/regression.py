# %% [markdown]
# # Regression with categories
#
# **Which measurements predict the course of diabetes?**
#
# A category becomes several columns, one for each level. The lasso picks among those columns, but we want to keep or
# drop a whole measurement. So each measurement is a block.
#
# The data come with scikit-learn: ten measurements of 442 patients, and how far the disease had progressed a year
# later. Their description refers to Efron, Hastie, Johnstone and Tibshirani, *Least Angle Regression*, Annals of
# Statistics, 2004. Sex is a category. We cut age and body mass index into bands, as a questionnaire would, which lets
# their effects bend. Blood pressure and the six serum measurements, `s1` to `s6`, stay numbers.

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
patients, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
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
# Every level keeps its column. The penalty settles how they share a constant with the intercept, whereas dropping one
# would make the fit depend on which.
#
# The penalty depends on the columns' units, and bgsc does not scale them. So we standardise them, with the means and
# deviations of the training patients alone. A block of $k$ such columns correlates with noise about $\sqrt k$ times as
# much as one does, and a weight of $\sqrt k$ takes that advantage away. The folds are shuffled, in case the order of
# the rows means something.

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
# The curve is flat around its minimum, so the data hardly prefer that λ to a much larger one. For a shorter list of
# measurements, take the largest λ whose error is within one standard error of the least.

# %%
errors = pd.DataFrame(search.mse_path_, index=search.lams_)
mean, standard_error = errors @ search.fold_weights_ / search.fold_weights_.sum(), errors.sem(axis=1)
lam = mean.index[mean <= mean.min() + standard_error[search.lam_]].max()
short = BlockSparseRegressor(blocks=blocks, weights=weights, lam=lam).fit(scaled.loc[train], y[train])
print(f"λ = {lam:.0f} keeps {short.active_labels_}")

# %% [markdown]
# The path shows the order in which the measurements enter as λ falls. It needs the `Problem` that the estimator
# solves: the features are the atoms, and the target is the signal. `s5` comes first, and then blood pressure, `s3` and
# body mass index, whose four bands enter at once.

# %%
problem = search.problem(scaled.loc[train], y[train])
path = fast.path(problem, search.lams_)
order = list(dict.fromkeys(label for solution in path for label in solution.active_labels))
print("in order of entry:", order)
plot_path(problem, search.lams_, path)
plt.show()

# %% [markdown]
# Only now do we look at the patients who were held out.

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
# Blocks predict about as well as the lasso and least squares on the same columns. What they add is an answer in whole
# measurements, and the short list gives up little. Plain least squares on the original numbers does best, here and on
# most other splits: the bands lose more than their bends gain. Few patients are held out, so another `SEED` can move
# all the fitted models' scores by 0.1 or more. The first four measurements stay, and the weaker ones come and go.
#
# Last, `certify` checks that the coefficients minimise the stated objective. Whether that objective was a good choice
# is for the scores to say.

# %%
certificate = verification.certify(problem, search.coef_)
print(f"{certificate.verdict}: {certificate.reason}")
