"""Commands that write the report."""

import typer

commands = typer.Typer()
