"""A user's own Python density as a target, and the call that samples it."""
