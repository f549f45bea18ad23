import json

import numpy as np
import pandas as pd
import pytest

from volbayes import DataError
from volbayes.io import read_panel, read_returns


def test_every_vendor_file_reads_as_expected(data_folder):
    folder = data_folder / "vendor_files"
    cases = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    assert len(cases) >= 13
    for name, case in cases.items():
        path, options = folder / name, {}
        if case.get("should_refuse"):
            with pytest.raises(DataError, match=f"at or below zero.*{case['first_date']}"):
                read_returns(path)
            continue
        if "should_ask" in case:
            with pytest.raises(DataError, match=case["should_ask"].split()[-1]):
                read_returns(path)
            options["jumps"] = "keep"
        if case["kind"] != "price":
            with pytest.raises(DataError, match=case["value_column"]):
                read_returns(path)
            options["column"] = case["value_column"]

        returns = read_returns(path, **options)

        assert returns.name == str(case["value_column"]), name
        assert returns.index[-1] == pd.Timestamp(case["last_date"]).tz_localize(None), name
        assert case["first_date"][:10] in returns.attrs["description"], name
        assert returns.attrs["unit"] == "percent", name
        values = returns.to_numpy()
        if case["kind"] == "price":
            assert returns.std() == pytest.approx(case["sd_log_return_pct"], abs=1e-6), name
            values = case["first_value"] * np.exp(np.r_[0, values.cumsum()] / 100)
        assert len(values) == case["n_usable"], name
        assert values[-1] == pytest.approx(case["last_value"]), name
        assert values.sum() == pytest.approx(case["sum_of_values"]), name


def test_only_the_two_false_shenwan_jumps_stop_a_series(data_folder):
    panel = dict(read_panel(data_folder / "panel_shenwan_31_industries.csv"))
    failed = {name: str(result) for name, result in panel.items() if isinstance(result, DataError)}
    assert len(panel) == 31
    assert set(failed) == {"国防军工", "机械设备"}
    assert all("2000-01-04" in message for message in failed.values())


def test_real_currency_crises_pass_the_jump_check():
    path = pytest.importorskip("currency_converter").CURRENCY_FILE
    panel = dict(read_panel(path, end="2017-12-31"))
    assert not [name for name, result in panel.items() if isinstance(result, DataError)]
    assert panel["CHF"]["2015-01-15"] < -15
    assert panel["TRL"]["2001-02-22"] > 50
    with pytest.raises(DataError, match=r"2018-02-01\) after a gap of 3,341 days"):
        read_returns(path, "ISK")
