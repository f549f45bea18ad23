"""From the posterior to risk: forecasts, daily updates, backtests and saved fits."""
