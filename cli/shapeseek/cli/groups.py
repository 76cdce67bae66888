"""Let commands share a group of options, which is declared once as a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """To Typer, each parameter that is a dataclass looks like that class's fields, after the others."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {one.name: one.annotation for one in parameters if is_dataclass(one.annotation)}

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    spread = [one for one in parameters if one.name not in groups]
    spread += [one for group in groups.values() for one in inspect.signature(group).parameters.values()]
    run.__dict__["__signature__"] = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in spread])
    run.__annotations__ = {one.name: one.annotation for one in spread}
    return run


def as_variables(*groups: Any) -> dict[str, str]:
    """For a child process. Its command line, which every user can read, must hold no key."""
    return {
        f"SHAPESEEK_{name.upper()}": " ".join(value) if isinstance(value, list) else str(value)
        for group in groups
        for name, value in vars(group).items()
        if value is not None
    }
