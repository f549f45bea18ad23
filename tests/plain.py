"""The default model written out plainly, sharing no code with the package: the tests' truth."""

import numpy as np
from scipy import stats

TYPICAL = {
    "mu": 0.04,
    "phi[1]": -0.05,
    "omega": 0.03,
    "alpha_pos[1]": 0.03,
    "alpha_neg[1]": 0.15,
    "beta[1]": 0.87,
    "calm_prob": 0.85,
    "calm_ratio": 0.25,
}


def lags(params, name):
    return [value for key, value in params.items() if key.startswith(f"{name}[")]


def residuals_and_variances(y, params, first="sample"):
    """Values may be arrays, one element per parameter vector."""
    phi, beta = lags(params, "phi"), lags(params, "beta")
    good, bad = lags(params, "alpha_pos"), lags(params, "alpha_neg")
    mu, memory = params["mu"], max(len(good), len(beta))
    e = [
        y[t] - mu - sum(p * (y[t - i] - mu) for i, p in enumerate(phi, 1))
        for t in range(len(phi), len(y))
    ]

    def news(j, residual):
        return np.where(residual >= 0, good[j], bad[j]) * residual**2

    past_h, past_news = 0.0, [0.0] * len(good)
    if first == "residual":
        past_h = np.mean(np.square(e), axis=0)
        past_news = [np.mean([news(j, x) for x in e], axis=0) for j in range(len(good))]
    h = []
    for t in range(len(e)):
        if t < memory and first not in ("zero", "residual"):
            h.append((np.var(y, ddof=1) if first == "sample" else first) + 0 * mu)
            continue
        shocks = sum(news(j, e[t - j - 1]) if t > j else past_news[j] for j in range(len(good)))
        carried = sum(b * (h[t - k - 1] if t > k else past_h) for k, b in enumerate(beta))
        h.append(params["omega"] + shocks + carried)
    return np.array(e), np.array(h)


def component_log_densities(y, params, first="sample", noise=0.0):
    e, h = residuals_and_variances(y, params, first)
    prob, ratio = params["calm_prob"], params["calm_ratio"]
    calm_variance = h / (prob + (1 - prob) / ratio)
    calm = np.log(prob) + stats.norm.logpdf(e, scale=np.sqrt(calm_variance + noise))
    wide = np.log1p(-prob) + stats.norm.logpdf(e, scale=np.sqrt(calm_variance / ratio + noise))
    return calm, wide


def log_likelihood(y, params, first="sample", noise=0.0):
    return np.logaddexp(*component_log_densities(y, params, first, noise)).sum(axis=0)


def default_prior(y, orders, count, rng, stationary=True):
    """Independent draws by rejection, from the prior as the docs state it."""
    s, p, q = orders
    sums = rng.random((3, 8 * count))
    if stationary:
        sums = sums[:, (sums[0] + sums[1]) / 2 + sums[2] * (q > 0) < 1]
    draws = {"mu": np.mean(y) + 5 * np.std(y, ddof=1) * rng.uniform(-1, 1, count)}
    phi = np.empty((0, count))
    for partial in rng.uniform(-1, 1, (s, count)):
        phi = np.vstack([phi - partial * phi[::-1], partial])
    draws |= {f"phi[{i}]": x for i, x in enumerate(phi, 1)}
    draws["omega"] = 5 * np.var(y, ddof=1) * rng.random(count)
    for name, order, total in zip(("alpha_pos", "alpha_neg", "beta"), (p, p, q), sums, strict=True):
        shares = rng.dirichlet(np.ones(order), count).T if order else []
        draws |= {f"{name}[{j}]": total[:count] * x for j, x in enumerate(shares, 1)}
    draws["calm_prob"] = rng.uniform(0.5, 1, count)
    draws["calm_ratio"] = rng.uniform(1e-6, 1, count)
    return draws
