"""Lets several commands share a dataclass of options, which Typer cannot do by itself."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of each dataclass parameter as options, and pack them up again."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flat += inspect.signature(parameter.annotation).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def packed(**options: Any) -> None:
        for name, group in groups.items():
            options[name] = group(**{x.name: options.pop(x.name) for x in fields(group)})
        command(**options)

    signature = inspect.Signature([x.replace(kind=x.KEYWORD_ONLY) for x in flat])
    vars(packed)["__signature__"] = signature
    packed.__annotations__ = {x.name: x.annotation for x in flat}
    return packed
