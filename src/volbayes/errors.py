"""The error and the warning that users catch."""


class DataError(ValueError):
    """Input that cannot be used. The message names the cause and the row, date or column."""


class ConvergenceWarning(UserWarning):
    """The draws should not be trusted yet. The message says why, and what to do."""
