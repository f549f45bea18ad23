"""Means, variances, shock laws, their priors and the kernels that run them. Knows no sampler."""
