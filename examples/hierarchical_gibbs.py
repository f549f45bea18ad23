"""A hierarchical model by Gibbs sampling: python examples/hierarchical_gibbs.py

Eight schools each measured the effect of coaching, with a known error (Rubin 1981):

    effect[j] ~ N(theta[j], error[j]^2),  theta[j] ~ N(mu, tau^2),
    mu ~ N(0, 5^2),  tau ~ half-Cauchy(0, 5).

The conditionals of theta and mu are normal. That of tau has no standard form, so it is drawn on
a grid. Small tau and close thetas hold each other in place, which is why this model needs many
sweeps; batches of lanes make them cheap.
"""

import numpy as np

import volbayes as vb

EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18])
PRIOR_SCALE = 5.0


def unpack(x: np.ndarray) -> list[np.ndarray]:
    """Split a batch, with a row for each point, into mu, tau and theta."""
    return np.split(x, [1, 2], axis=1)


def log_density(x: np.ndarray) -> np.ndarray:
    mu, tau, theta = unpack(x)
    schools = ((EFFECTS - theta) / ERRORS) ** 2 / 2 + ((theta - mu) / tau) ** 2 / 2 + np.log(tau)
    prior = (mu / PRIOR_SCALE) ** 2 / 2 + np.log1p((tau / PRIOR_SCALE) ** 2)
    return -schools.sum(axis=1) - prior[:, 0]


def draw_theta(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    mu, tau, _ = unpack(x)
    variance = 1 / (1 / ERRORS**2 + 1 / tau**2)
    return rng.normal(variance * (EFFECTS / ERRORS**2 + mu / tau**2), np.sqrt(variance))


def draw_mu(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    _, tau, theta = unpack(x)
    variance = 1 / (1 / PRIOR_SCALE**2 + len(EFFECTS) / tau**2)
    return rng.normal(variance * theta.sum(axis=1, keepdims=True) / tau**2, np.sqrt(variance))


def fit(seed: int = 1) -> vb.Result:
    return vb.sample(
        log_density,
        {"mu": 0.0, "tau": 5.0, "theta": EFFECTS},
        vb.Gibbs({"theta": draw_theta, "mu": draw_mu, "tau": vb.GriddyGibbs()}),
        constraints={"tau": "positive"},
        batch=True,
        seed=seed,
    )


if __name__ == "__main__":
    result = fit()
    print(result, end="\n\n")
    better = result.expectation(lambda draws: draws["theta[0]"] > draws["theta[2]"])
    print(f"P(the first school's effect exceeds the third's) = {better}")
