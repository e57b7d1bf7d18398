"""Libraries that the base install leaves out."""

from importlib import import_module
from types import ModuleType

from dmql.errors import Error


def library(module: str, extra: str, needed_by: str) -> ModuleType:
    """The module, or an error with the command that installs it."""
    try:
        return import_module(module)
    except ImportError:
        hint = f"Install it with pip install '.[{extra}]' in dmql's folder."
        raise Error(f"{needed_by} needs {module.partition('.')[0]}.", hint=hint) from None
