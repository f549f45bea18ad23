"""Gathers the commands, and turns every way of ending into a message and an exit status."""

import io
import os
import signal
import sys
import warnings
from importlib import import_module
from types import FrameType
from typing import Annotated, NoReturn

import typer

from volbayes.cli.output import BAD_INPUT, tell
from volbayes.errors import ConvergenceWarning, DataError
from volbayes.version import __version__

_FAULT = 1
_INTERRUPTED = 130
_MODULES = ("fitting", "risk", "choice", "portfolio", "presentation")


def _app(wanted: str | None = None) -> typer.Typer:
    """Gather the commands up to the wanted one; importing the rest would only delay it."""
    app = typer.Typer(
        help="Bayesian volatility modelling: the exact GARCH posterior, from prices to a report.",
        epilog="Exit status: 0 done, 2 bad input or usage, 3 not converged or some series failed.",
        callback=_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in _MODULES:
        commands = import_module(f"volbayes.cli.{name}").commands
        app.add_typer(commands)
        if any(command.callback.__name__ == wanted for command in commands.registered_commands):
            break
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"volbayes {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    # Unlike KeyboardInterrupt, this passes the sampler, which would stop to sum up its draws.
    tell("Interrupted.")
    raise SystemExit(_INTERRUPTED)


def run(arguments: list[str] | None = None) -> None:
    """Run the command line. No failure ends in a traceback unless VOLBAYES_DEBUG is set."""
    signal.signal(signal.SIGINT, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
    warnings.simplefilter("always", ConvergenceWarning)
    try:
        _app(*(sys.argv[1:] if arguments is None else arguments)[:1])(
            arguments, prog_name="volbayes"
        )
    except DataError as error:
        tell(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except Exception as error:
        if os.environ.get("VOLBAYES_DEBUG"):
            raise
        tell(f"Error: {type(error).__name__}: {error}")
        tell("To see where this arose, run again with VOLBAYES_DEBUG=1.")
        sys.exit(_FAULT)
