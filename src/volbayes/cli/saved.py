"""Saved fits at the command line, which remember how their file was read."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from volbayes.api.model import Fit
from volbayes.cli.options import Reading
from volbayes.cli.output import tell

# Tomorrow's file has other dates.
_FORGOTTEN = ("start", "end")


def given(options: Any) -> dict[str, Any]:
    """Return the options of a group that differ from their defaults."""
    values = asdict(options)
    return {x.name: values[x.name] for x in fields(options) if values[x.name] != x.default}


def save_fit(fit: Fit, path: Path, reading: Reading) -> None:
    options = {name: value for name, value in given(reading).items() if name not in _FORGOTTEN}
    data = replace(fit.data, attrs={**fit.data.attrs, "reading": options})
    replace(fit, data=data).save(path)
    tell(f"Saved the fit to {path}.")


def as_remembered(fit: Fit, reading: Reading) -> Reading:
    """Return the options with which the fit's file was read, overruled by those given now."""
    saved = fit.data.attrs.get("reading")
    names = {x.name for x in fields(Reading)}
    known = {k: v for k, v in saved.items() if k in names} if isinstance(saved, dict) else {}
    return Reading(**known | given(reading))
