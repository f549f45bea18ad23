import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from volbayes.mcmc.user.parameters import Parameters

PARAMETERS = Parameters(
    tuple("abcdefgh"),
    {("g", "b", "d"): "simplex", "a": (-2, 5), 2: "positive", "f": (None, -1), "h": (3, None)},
)
points = st.lists(st.floats(-6, 6), min_size=7, max_size=7).map(lambda row: np.array([row]))


def differences(function, point, step=1e-5):
    shifts = step * np.eye(point.size)
    return (function(point + shifts) - function(point - shifts)) / (2 * step)


@given(points)
def test_values_are_allowed_and_map_back(free):
    values, _ = PARAMETERS.constrain(free)
    a, b, c, d, _, f, g, h = values[0]
    assert -2 < a < 5 and c > 0 and f < -1 and h > 3 and abs(b + d + g - 1) < 1e-12
    np.testing.assert_allclose(PARAMETERS.unconstrain(values), free, atol=1e-9)


@given(points)
def test_the_jacobian_equals_finite_differences(free):
    slopes = differences(lambda x: PARAMETERS.constrain(x)[0][:, PARAMETERS.owners], free, 1e-4)
    expected = np.linalg.slogdet(slopes)[1]
    np.testing.assert_allclose(PARAMETERS.constrain(free)[1], expected, atol=1e-3)


@given(points)
def test_gradients_pull_back_as_finite_differences_do(free):
    weights = np.arange(-3.0, 5.0)

    def log_density(x):
        values, log_jacobians = PARAMETERS.constrain(x)
        return values @ weights + log_jacobians

    pulled = PARAMETERS.pull_back(free, PARAMETERS.constrain(free)[0], weights[None])
    np.testing.assert_allclose(pulled[0], differences(log_density, free), rtol=1e-6, atol=1e-6)
