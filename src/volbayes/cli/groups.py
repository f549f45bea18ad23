"""Lets several commands share a dataclass of options, which Typer cannot do by itself."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any

import typer

TYPED: ContextVar[frozenset[str]] = ContextVar("typed", default=frozenset())
"""The options that the user typed for the running command, even at their default values."""


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of each dataclass parameter as options, and pack them up again."""
    groups: dict[str, Any] = {}
    flat = [inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flat += inspect.signature(parameter.annotation).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def packed(context: typer.Context, **options: Any) -> None:
        sources = {name: context.get_parameter_source(name) for name in options}
        TYPED.set(frozenset(name for name, x in sources.items() if x and x.name == "COMMANDLINE"))
        for name, group in groups.items():
            options[name] = group(**{x.name: options.pop(x.name) for x in fields(group)})
        command(**options)

    signature = inspect.Signature([x.replace(kind=x.KEYWORD_ONLY) for x in flat])
    vars(packed)["__signature__"] = signature
    packed.__annotations__ = {x.name: x.annotation for x in flat}
    return packed
