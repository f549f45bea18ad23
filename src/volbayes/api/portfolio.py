"""Whole portfolios."""

__all__: list[str] = []
