"""Commands that forecast, update and backtest."""

import typer

commands = typer.Typer()
