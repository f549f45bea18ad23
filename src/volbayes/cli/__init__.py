"""The `volbayes` command."""

from volbayes.cli.app import main

__all__ = ["main"]
