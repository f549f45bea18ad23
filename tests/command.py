"""Runs the command line for tests."""

import os
import signal
import sys
import warnings
from typing import NamedTuple

import pytest

from volbayes.cli.app import run

ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
"""For child processes, so that they import the package under test."""


class Done(NamedTuple):
    status: int
    out: str
    err: str


def in_process(capsys, *arguments):
    handler = signal.getsignal(signal.SIGINT)
    try:
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ended:
            run([str(argument) for argument in arguments])
    finally:
        signal.signal(signal.SIGINT, handler)
    return Done(ended.value.code or 0, *capsys.readouterr())
