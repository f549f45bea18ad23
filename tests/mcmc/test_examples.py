import json
import re

import numpy as np

from examples import hierarchical_gibbs, primer


def test_the_primers_estimates_are_near_their_truths(tmp_path, capsys):
    primer.standard_normal(tmp_path)
    primer.double_well(tmp_path)
    printed = capsys.readouterr().out
    lines = re.findall(r"(\S+) \(Monte Carlo error (\S+)\); the truth is (\S+)", printed)
    estimates, errors, truths = np.array(lines, dtype=float).T
    assert len(lines) == 4 and (np.abs(estimates - truths) < 4 * errors).all()
    # On a standard normal, steps of sd s are accepted with probability 2 arctan(2 / s) / pi.
    assert "76% accepted" in printed and printed.count("Converged") == 2
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_the_hierarchical_model_matches_posteriordb(data_folder):
    published = json.loads((data_folder / "posteriordb_eight_schools.json").read_text())
    result = hierarchical_gibbs.fit()
    summary = result.summary().rename({f"theta[{j}]": f"theta[{j + 1}]" for j in range(8)})
    assert result.converged
    for name, row in published["reference"].items():
        error = np.hypot(summary.mcse[name], row["mcse_mean"])
        assert abs(summary["mean"][name] - row["mean"]) < 4 * error, name
