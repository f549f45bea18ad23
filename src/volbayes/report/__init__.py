"""Plots, and the report that gathers them."""
