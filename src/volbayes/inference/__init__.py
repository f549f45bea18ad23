"""Joins a model and data into a target, runs a sampler on it, and holds the fit."""
