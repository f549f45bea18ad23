"""What follows from a fit: forecasts, updates, backtests, checks and comparisons."""
