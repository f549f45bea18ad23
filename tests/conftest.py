from functools import partial

import pytest
from hypothesis import settings

from tests.command import in_process
from validation import series

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def command(capsys):
    """Runs `volbayes` with the given arguments; gives `.status`, `.out` and `.err`."""
    return partial(in_process, capsys)


@pytest.fixture(scope="session")
def data_folder():
    """The folder of vendor data and reference results, which cannot ship with the project."""
    folder = series.data_folder()
    if not folder:
        pytest.skip("no reference data; set VOLBAYES_DATA to its folder")
    return folder
