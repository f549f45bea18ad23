"""Lets a lower layer's function return a class of this one."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Presentable = TypeVar("Presentable")


def returning(
    kind: type[Presentable], function: Callable[Arguments, Any]
) -> Callable[Arguments, Presentable]:
    """Give a result its plots or its report, which live in a layer above the function's."""

    @wraps(function)
    def method(*args: Arguments.args, **options: Arguments.kwargs) -> Presentable:
        result = function(*args, **options)
        return kind(**{field.name: getattr(result, field.name) for field in fields(result)})

    return method
