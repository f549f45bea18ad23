"""Two textbook runs of random-walk Metropolis: python examples/primer.py [FOLDER]

Prints the estimates beside the truth, and saves a trace and a histogram of each in the folder.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import integrate, stats

import volbayes as vb


def standard_normal(folder: Path) -> None:
    """Four chains of 8,000 steps with sd 0.8, of which the first 2,000 are dropped."""
    result = vb.sample(
        lambda x: -(x[0] ** 2) / 2,
        {"x": 0.0},
        vb.Metropolis(proposal_sd=0.8),
        warmup=2000,
        draws=6000,
        seed=1,
    )
    print(result, end="\n\n")
    mean = result.expectation(lambda draws: draws["x"])
    variance = result.expectation(lambda draws: (draws["x"] - mean.value) ** 2)
    print(f"Mean      {mean}; the truth is 0")
    print(f"Variance  {variance}; the truth is 1\n")
    result.plot_trace().savefig(folder / "normal_trace.png")
    result.plot_histogram(densities={"x": stats.norm.pdf}).savefig(folder / "normal_histogram.png")


def double_well(folder: Path) -> None:
    """Four chains of 12,000 steps with sd 1, of which the first 3,000 are dropped."""

    def log_density(x: np.ndarray) -> np.ndarray:
        return -(x**4) / 4 + x**2 / 2

    result = vb.sample(
        log_density, {"x": 0.0}, vb.Metropolis(proposal_sd=1.0), warmup=3000, draws=9000, seed=2
    )
    print(result, end="\n\n")
    print(f"Mean      {result.expectation(lambda draws: draws['x'])}; the truth is 0")
    print(f"P(x > 0)  {result.expectation(lambda draws: draws['x'] > 0)}; the truth is 0.5")
    mass = integrate.quad(lambda x: np.exp(log_density(x)), -10, 10)[0]
    histogram = result.plot_histogram(densities={"x": lambda x: np.exp(log_density(x)) / mass})
    histogram.savefig(folder / "double_well_histogram.png")
    result.plot_trace().savefig(folder / "double_well_trace.png")


if __name__ == "__main__":
    figures = Path(sys.argv[1] if sys.argv[1:] else ".")
    figures.mkdir(parents=True, exist_ok=True)
    standard_normal(figures)
    double_well(figures)
    print(f"\nThe figures are in {figures.resolve()}")
