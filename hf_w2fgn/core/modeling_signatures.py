"""Trainer reads from `forward`'s signature which columns to keep, and whether there are labels."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Any


def parameters_beyond(method: Callable[..., Any], other: Callable[..., Any]) -> list[Parameter]:
    """The named parameters of a `method` that the `other` lacks."""
    known = signature(other).parameters
    return [
        parameter
        for name, parameter in list(signature(method).parameters.items())[1:]
        if name not in known and parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    ]


def with_inherited(method: Callable[..., Any], inherited: Callable[..., Any]) -> Signature:
    """The signature of a `method` that passes on its `**keywords`, with those spelled out."""
    declared = signature(method)
    *named, last = declared.parameters.values()
    if last.kind is not Parameter.VAR_KEYWORD:
        return declared
    passed_on = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters_beyond(inherited, method)]
    return declared.replace(parameters=[*named, *passed_on, last])
