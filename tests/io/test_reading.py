import numpy as np

from volbayes.io import read_returns


def test_prices_become_percent_log_returns(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("date,close\n2024-01-02,100\n2024-01-03,101\n2024-01-04,99\n")
    np.testing.assert_allclose(read_returns(path), 100 * np.diff(np.log([100, 101, 99])))
