import runpy
from pathlib import Path

import numpy as np
import pandas as pd

import volbayes as vb
from tests import plain

SCRIPT = Path(__file__).parents[1] / "examples" / "paper_study.py"


def test_the_study_runs_on_any_closes_over_its_dates(tmp_path, capsys):
    dates = pd.bdate_range("2019-03-12", "2020-11-03", name="date")
    returns = vb.Model().simulate(
        plain.TYPICAL | {"omega": 0.3, "beta[1]": 0.7}, len(dates), seed=1
    )
    closes = pd.Series(9000 * np.exp(returns.cumsum().to_numpy() / 100), dates, name="close")
    closes.to_csv(tmp_path / "closes.csv")
    main = runpy.run_path(SCRIPT)["main"]
    main.__globals__["ESS"] = 400
    main(tmp_path / "closes.csv", tmp_path / "figures")
    lines = capsys.readouterr().out.splitlines()
    rows = [line.split()[1:] for line in lines if line.startswith("log-likelihood")]
    table, _, ours, exact, _ = np.array(rows, float).T
    assert len(table) == len(list(tmp_path.glob("figures/*.png"))) == 2
    assert (table < exact - 50).all()
    np.testing.assert_allclose(ours, exact, atol=0.5)
