import gzip
import os
import sys

import numpy as np
import pandas as pd
import pytest

from volbayes import DataError
from volbayes.io import read_panel, read_returns

DAYS = pd.bdate_range("2020-01-01", periods=60, name="date")
NAMES = ["000001", "NA", "LOW", "NAV", "CODE", "贵州茅台", "../=x"]
CHANGES = np.random.default_rng(2).normal(0, 0.01, (len(DAYS), len(NAMES)))
WIDE = pd.DataFrame(50 * np.exp(CHANGES.cumsum(axis=0)), DAYS, NAMES)
WIDE.iloc[:35, 0] = WIDE.iloc[40:, 1] = WIDE.iloc[[7, 8, 30], 2] = np.nan


def assert_right(panel, wide=WIDE):
    assert sorted(panel.names) == sorted(wide)
    assert len(panel) == wide.shape[1]
    for name, returns in panel:
        expected = 100 * np.log(wide[name].dropna()).diff().iloc[1:]
        np.testing.assert_allclose(returns, expected, atol=1e-9)
        assert returns.index.tolist() == expected.index.tolist()
        assert returns.name == name


def test_each_column_of_a_wide_table_has_its_own_dates(save):
    assert_right(read_panel(save(WIDE.to_csv())))
    assert_right(read_panel(save(WIDE.iloc[::-1].to_csv(sep=";", decimal=","))))
    assert_right(read_panel(save(WIDE.to_parquet()), start="2020-01-15"), WIDE["2020-01-15":])


def test_numeric_codes_are_names(save):
    wide = WIDE.iloc[:, :3].set_axis(["000001", "600519", "7203"], axis="columns")
    assert_right(read_panel(save(wide.to_csv(date_format="%Y%m%d"))), wide)


def test_a_long_table_of_numbered_series(save):
    wide = WIDE.iloc[:, 3:6].set_axis(["1", "2", "3"], axis="columns")
    long = wide.reset_index().melt("date", var_name="id", value_name="x")
    assert_right(read_panel(save(long.to_csv(index=False))), wide)


@pytest.mark.parametrize("by", ["date", "ticker"])
def test_a_long_table(by, save):
    long = WIDE.reset_index().melt("date", var_name="ticker", value_name="close").dropna()
    long = long.assign(volume=np.arange(len(long)) % 7 + 2).sort_values(by, kind="stable")
    assert_right(read_panel(save(long.to_csv(index=False))))


@pytest.mark.parametrize("tickers_on_top", [False, True])
def test_fields_and_tickers_in_two_header_rows(tickers_on_top, save):
    wide = WIDE.iloc[:, 2:].set_axis(list("ABCDE"), axis="columns")
    both = pd.concat({"Close": wide, "Open": wide + 1}, axis="columns", names=["Price", "Ticker"])
    path = save((both.swaplevel(axis="columns") if tickers_on_top else both).to_csv())
    assert_right(read_panel(path), wide)
    assert_right(read_panel(path, column="Open"), wide + 1)
    with pytest.raises(DataError, match="'Close A', 'Close B'"):
        read_returns(path)
    expected = dict(read_panel(path))["B"]
    assert read_returns(path, "B").equals(expected)
    assert read_returns(path, ticker="B").equals(expected)


def test_tables_side_by_side_keep_their_own_dates(save):
    wide = WIDE.iloc[:, :3].set_axis(list("ABC"), axis="columns")
    blocks = [wide[name].dropna().reset_index() for name in wide]
    assert_right(read_panel(save(pd.concat(blocks, axis="columns").to_csv(index=False))), wide)


def test_a_folder(save, tmp_path):
    wide = WIDE.iloc[:, :3].set_axis(["A", "BRK.B", "C"], axis="columns")
    save(wide["A"].rename("close").to_csv(), "A.csv")
    save(gzip.compress(wide["BRK.B"].to_csv().encode()), "BRK.B.csv.gz")
    save(wide[["C"]].to_parquet(), "C.parquet")
    save("not data", "README.md")
    save("not data", ".hidden.csv")
    assert_right(read_panel(tmp_path), wide)
    save("", "broken.csv")
    assert "empty" in str(dict(read_panel(tmp_path))["broken"])


def test_a_bad_series_gets_its_reason_and_stops_no_other(save):
    good = WIDE["NAV"]
    bad = {"empty": np.nan, "text": [*good[:-1], "halt"], "zero": [*good[:-1], 0]}
    frame = pd.DataFrame({**bad, "split": good * np.repeat([2, 1], 30), "good": good})
    results = dict(read_panel(save(frame.to_csv())))
    assert len(results.pop("good")) == len(DAYS) - 1
    reasons = {"empty": "no values", "text": "'halt'", "zero": "below zero", "split": "split"}
    assert results.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert isinstance(results[name], DataError)
        assert reason in str(results[name])


def test_a_fault_of_the_whole_source_is_raised_at_once(tmp_path):
    with pytest.raises(DataError, match="has no file"):
        read_panel(tmp_path)
    with pytest.raises(DataError, match="Cannot read"):
        read_panel(tmp_path / "absent.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_in_another_encoding_becomes_text(tmp_path):
    WIDE["NAV"].to_csv(tmp_path / os.fsdecode("银行.csv".encode("gbk")))
    assert read_panel(tmp_path).names == [r"\xd2\xf8\xd0\xd0"]
