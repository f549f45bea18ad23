"""The default sampler, and the proposal that it fits to a density."""
