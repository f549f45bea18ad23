"""Samplers, transforms and diagnostics for any density. Nothing here knows of GARCH."""
