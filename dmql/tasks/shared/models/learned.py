"""A statement's models, one for each partition, as they are stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from dmql.catalog.plain import from_plain
from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.planner.context import Context
from dmql.tasks.shared.models.data import Layout

Model = TypeVar("Model")


@dataclass(frozen=True)
class Learned(Generic[Model]):
    layout: Layout
    models: list[Model]


def load(entry: Entry, context: Context, model: type[Any]) -> Learned[Any]:
    """`model` is the dataclass that the task gave as each `Outcome.model`."""
    with reading(entry):
        plain = context.models.parameters(entry)
        models = [from_plain(model, own) for own in plain["models"]]
        return Learned(from_plain(Layout, plain["layout"]), models)


@contextmanager
def reading(entry: Entry) -> Iterator[None]:
    """Around the rebuilding of stored fields, which anyone may have written."""
    try:
        yield
    except (KeyError, TypeError, ValueError):
        message = f"What {entry.name} learned is damaged, or was stored by a newer dmql."
        raise Error(message, hint="Mine it again, or upgrade dmql.") from None
