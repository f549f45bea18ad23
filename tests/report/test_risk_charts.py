import io

import numpy as np
import pytest

import volbayes as vb

DATED = vb.demo_returns().iloc[:300]
SERIES = {
    "dates": DATED,
    "zone": DATED.tz_localize("Asia/Tokyo"),
    "labels": DATED.set_axis([rf"$\nonsense{n}$" for n in range(300)]),
}


def line(figure, label):
    (found,) = (x for axes in figure.axes for x in axes.lines if x.get_label() == label)
    return np.asarray(found.get_ydata())


@pytest.mark.parametrize(("kind", "horizon"), [("dates", 10), ("labels", 1)])
def test_the_fan_chart_shows_the_table(kind, horizon):
    forecast = vb.Model().fit(SERIES[kind], seed=1).forecast(horizon, seed=1)
    figure = forecast.plot()
    figure.savefig(io.BytesIO(), dpi=30)
    at_risk = forecast.table["value_at_risk_99"]
    np.testing.assert_array_equal(line(figure, "99% value at risk")[1:], -at_risk)
    np.testing.assert_array_equal(line(figure, "forecast")[1:], forecast.table["volatility"])
    outermost = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert outermost.min() == pytest.approx(-at_risk.iloc[-1], rel=0.08)


@pytest.mark.parametrize("kind", SERIES)
def test_the_backtest_chart_marks_the_exceptions(kind):
    backtest = vb.Model().backtest(SERIES[kind], 40, 0.8, seed=1)
    figure, table = backtest.plot(), backtest.table
    figure.savefig(io.BytesIO(), dpi=30)
    assert table["exception"].any()
    np.testing.assert_array_equal(line(figure, "exception"), table["return"][table["exception"]])
    np.testing.assert_array_equal(line(figure, "80% value at risk"), -table["value_at_risk"])
