import pytest

import volbayes as vb
from tests.report.reading import Page


@pytest.fixture(scope="session")
def returns():
    return vb.demo_returns("ZAR").iloc[-700:]


@pytest.fixture(scope="session")
def fit(returns):
    return vb.Model().fit(returns, seed=1)


@pytest.fixture(scope="session")
def page(fit, tmp_path_factory):
    """One whole report, with a backtest, which takes a while to draw."""
    return Page(fit.report(tmp_path_factory.mktemp("report") / "report.html", backtest=40))
