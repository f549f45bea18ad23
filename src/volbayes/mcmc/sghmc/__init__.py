"""Stochastic gradient Hamiltonian Monte Carlo, with its tuning and its check for bias."""
