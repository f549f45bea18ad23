"""Small portfolios, and child processes to kill, for the tests of `fit_many`."""

import subprocess
import sys
import time
from contextlib import contextmanager

import pandas as pd

from tests.command import ENVIRONMENT
from validation.series import simulated

# Only a hang takes this long, however busy the machine.
_PATIENCE = 300


def returns(count, length=300):
    days = pd.bdate_range("2020-01-01", periods=length, name="date")
    return pd.DataFrame({f"S{x}": simulated(length, x).to_numpy() for x in range(count)}, days)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one, other, check_exact=True)


def wait_until(condition):
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def python(*arguments, **options):
    """Run Python in a child process, which does not outlive the block."""
    options = {"env": ENVIRONMENT, "stderr": subprocess.DEVNULL} | options
    with subprocess.Popen([sys.executable, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()
