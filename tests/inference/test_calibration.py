from dataclasses import replace

from validation.calibration import DEFAULT, SIZE, examine


def test_the_truths_ranks_are_uniform():
    p_value, converged = examine(replace(DEFAULT, replications=200), n_jobs=1)
    assert p_value > SIZE and converged == 200
