"""The command that compares models."""

import typer

commands = typer.Typer()
