import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgsc import InputError, fast, reference
from bgsc.verification import strategies


@given(
    strategies.dictionaries(),
    st.sampled_from(["generic", "within the span", "nearly within", "zero"]),
    st.sampled_from([1, 1e-3, 1e3]),
    st.sampled_from([1, 0, 1e-3, 400]),
    st.sampled_from([None, None, 0.01, 0.5, 0.999, 1.5]),
    st.integers(0, 99),
)
def test_the_closed_form_is_as_good_as_the_ground_truth(dictionary, kind, t, beta, gamma, seed):
    rng, (D, blocks) = np.random.default_rng(seed), dictionary
    others = D[:, blocks <= 1][:, 1:] / (np.abs(D).max() or 1)
    inside, noise = 0.1 * others @ rng.normal(size=others.shape[1]), rng.normal(size=len(D))
    nu = {"generic": noise, "within the span": inside, "nearly within": inside + 1e-9 * noise, "zero": 0 * noise}[kind]
    size = np.linalg.norm(nu) or 1
    gamma = gamma and gamma * size

    def objective(d):
        return (
            beta * np.sum((d @ others) ** 2) / 2 - nu @ d + (t * d @ d / 2 + gamma * np.linalg.norm(d) if gamma else 0)
        )

    ours, truth = (solver.atom_update(nu, t, others, beta=beta, gamma=gamma) for solver in (fast, reference))
    scale = size**2 / t if gamma else size + beta
    assert objective(ours) <= objective(truth) + 1e-12 * scale
    assert objective(truth) <= objective(ours) + 1e-6 * scale
    if gamma:
        assert ours.any() == (np.linalg.norm(nu) > gamma)
    else:
        assert np.linalg.norm(ours) == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize("change", [{"nu": [1, np.nan]}, {"t": 0}, {"others": np.eye(3)}, {"beta": -1}, {"gamma": 0}])
def test_bad_input(change):
    with pytest.raises(InputError, match=next(iter(change))):
        fast.atom_update(**{"nu": [1, 2], "t": 1, "others": np.eye(2), "beta": 1, "gamma": 1} | change)
