import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """The folder of vendor data and reference results, which cannot ship with the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("VOLBAYES_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}; set VOLBAYES_DATA to its folder")
    return folder
