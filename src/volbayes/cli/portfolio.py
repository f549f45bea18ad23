"""The command that fits many series."""

import typer

commands = typer.Typer()
