import io
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import signal, stats

import volbayes as vb

AWKWARD = r"$\nosuch{$ price"


@pytest.fixture(scope="module")
def result():
    noise = np.random.default_rng(1).standard_normal((4, 50_000))
    noise[2, 31_234] = 40
    chains = signal.lfilter([0.6], [1, -0.8], noise)
    draws = {"a[0]": chains, "a[1]": chains[::-1].copy(), AWKWARD: np.full(chains.shape, 0.1)}
    return vb.Result(draws=draws, sampler="autoregression", seed=1)


def test_an_expectation_has_the_error_that_theory_gives(result):
    mean = result.expectation(lambda draws: draws["a[0]"])
    true_error = np.sqrt((1 + 0.8) / (1 - 0.8) / 200_000)
    assert abs(float(mean)) < 4 * true_error
    assert mean.mcse == pytest.approx(true_error, rel=0.05)
    # Its relative error is one over the root of twice the 144 batches.
    assert mean.mcse_batch_means == pytest.approx(true_error, rel=4 / np.sqrt(288))


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda d: d["a[0]"].mean(), "for each draw"), (lambda d: np.log(d["a[0]"]), "nan at draw")],
)
def test_a_bad_function_is_explained(result, function, message):
    with pytest.raises(vb.DataError, match=message):
        result.expectation(function)


def test_autocorrelations_are_by_lag_and_name(result):
    table = result.autocorrelation(3)
    np.testing.assert_allclose(table["a[0]"], 0.8 ** np.arange(4), atol=4 / np.sqrt(200_000 / 3))
    assert list(table[AWKWARD]) == [1, 0, 0, 0]


@pytest.mark.parametrize("kind", ["trace", "rank", "autocorrelation", "histogram", "pairs"])
def test_plots_are_light_and_show_names_as_text(result, kind):
    figure = getattr(result, f"plot_{kind}")()
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert AWKWARD in [
        text for axes in figure.axes for text in (axes.get_title(), axes.get_xlabel())
    ]
    assert all(sum(len(line.get_xdata()) for line in axes.lines) < 5000 for axes in figure.axes)


def test_a_notebook_can_show_a_figure(result):
    assert result.plot_autocorrelation("a[0]")._repr_png_().startswith(b"\x89PNG")


def test_a_trace_keeps_a_single_excursion(result):
    (axes,) = result.plot_trace("a[0]").axes
    assert axes.lines[2].get_ydata().max() == result.draws["a[0]"].max()


def test_a_histograms_curve_is_the_density(result):
    smoothed, given = result.plot_histogram("a", {"a[1]": stats.norm.pdf}).axes
    for axes, tolerance in ((smoothed, 0.015), (given, 1e-12)):
        x, y = axes.lines[0].get_data()
        np.testing.assert_allclose(y, stats.norm.pdf(x), atol=tolerance)


def test_an_unknown_name_lists_the_known_ones(result):
    with pytest.raises(vb.DataError, match=r"no parameter 'b'.*a\[0\]"):
        result.plot_trace(["a", "b"])


def test_a_result_survives_pickling(result):
    assert pickle.loads(pickle.dumps(result)).summary().equals(result.summary())


def test_sampling_loads_no_heavy_module_and_plots_need_no_pyplot():
    script = """
import sys
from volbayes import sample
result = sample(lambda x: -x @ x, [0.0], seed=1)
print(result)
assert not {"scipy.stats", "matplotlib", "arviz"} & set(sys.modules)
result.plot_trace()
assert "matplotlib.pyplot" not in sys.modules
"""
    source = vb.__path__[0].removesuffix("volbayes")
    subprocess.run([sys.executable, "-c", script], check=True, cwd=source, capture_output=True)
