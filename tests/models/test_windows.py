import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import volbayes as vb
from tests import plain
from volbayes.models.observations import observe
from volbayes.models.windows import Windows

Y = vb.Model().simulate(plain.TYPICAL, 300, seed=1).to_numpy()
VECTOR = np.array([list(plain.TYPICAL.values())])
LIKELIHOOD = vb.Model().likelihood(observe(Y))


def summed(windows, vector):
    picks = np.arange(windows.count)
    return windows.gradients(vector.repeat(windows.count, axis=0), picks).sum(axis=0)


@given(st.integers(1, 299))
def test_windows_of_any_length_add_up_to_the_whole(length):
    whole = LIKELIHOOD.with_gradient(VECTOR)[1][0]
    np.testing.assert_allclose(summed(Windows(LIKELIHOOD, length, 300), VECTOR), whole, rtol=1e-7)


def test_a_window_is_the_slope_of_the_plain_formula_on_its_own_rows():
    def last_fifty(vector):
        densities = plain.component_log_densities(Y, dict(zip(plain.TYPICAL, vector, strict=True)))
        return np.logaddexp(*densities)[-50:].sum()

    slopes = [
        (last_fifty(VECTOR[0] + h) - last_fifty(VECTOR[0] - h)) / 2e-6 for h in np.eye(8) / 1e6
    ]
    windows = Windows(LIKELIHOOD, 50, 300)
    found = windows.gradients(VECTOR, np.array([windows.count - 1]))[0]
    np.testing.assert_allclose(found, slopes, rtol=1e-5)


def test_the_error_dies_with_the_lead_in_at_the_rate_beta():
    whole = LIKELIHOOD.with_gradient(VECTOR)[1][0]
    errors = {
        lead_in: np.abs(summed(Windows(LIKELIHOOD, 25, lead_in), VECTOR) - whole).max()
        for lead_in in (1, 40, 80, 160)
    }
    assert errors[1] > 10
    for lead_in in (40, 80, 160):
        # The derivative by beta forgets like n beta^n.
        assert errors[lead_in] < errors[1] * lead_in * plain.TYPICAL["beta[1]"] ** lead_in


@pytest.mark.parametrize(
    ("model", "regressors", "rounded"),
    [
        (vb.Model(vb.ARMA(2, 1), vb.GARCH(2, 2), vb.StudentT()), True, False),
        (vb.Model(vb.Zero(), vb.EGARCH(1, 1), vb.GED()), False, False),
        (
            vb.Model(vb.Constant(), vb.APARCH(1, 1), vb.SkewT(), initial_variance="zero"),
            False,
            True,
        ),
        (vb.Model(shocks=vb.Normal(), initial_variance="residual"), False, False),
    ],
    ids=str,
)
def test_every_kind_of_model_adds_up(model, regressors, rounded):
    rng = np.random.default_rng(2)
    columns = (rng.standard_normal(300), rng.random(300)) if regressors else ()
    data = model.prepare(observe(np.round(Y * 4) / 4 if rounded else Y, *columns))
    assert (data.noise is not None) == rounded
    likelihood, prior = model.likelihood(data), model.prior(data)
    vector = prior.constrain(prior.starting_points(2, rng)[:1])[0]
    whole = likelihood.with_gradient(vector)[1][0]
    np.testing.assert_allclose(summed(Windows(likelihood, 70, 300), vector), whole, rtol=1e-7)


def test_drawing_z_averages_to_the_summed_out_gradient():
    windows, count = Windows(LIKELIHOOD, 60, 100), 20_000
    vectors, picks = VECTOR.repeat(count, axis=0), np.full(count, 3)
    drawn = windows.gradients(vectors, picks, np.random.default_rng(3).random((60, count)))
    errors = drawn.std(axis=0) / np.sqrt(count)
    assert errors.min() > 1e-3
    assert (np.abs(drawn.mean(axis=0) - windows.gradients(VECTOR, picks[:1])) < 4 * errors).all()
