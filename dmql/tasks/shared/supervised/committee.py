"""What the methods that combine classifiers share."""

from dataclasses import dataclass

import pyarrow as pa

from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.options import Option
from dmql.tasks.shared.supervised.members import Member, Recipe, read_members
from dmql.tasks.shared.supervised.model import Model, Training

_USUAL = ("tree", "logistic", "knn")

MEMBERS = Option(
    "members",
    read_members,
    f"The methods, as in `(tree, bayes, 'knn WITH k = 3')`. Else {', '.join(_USUAL)}.",
)


def recipes_of(training: Training) -> list[Recipe]:
    return training.settings["members"] or list(map(Recipe.of, _USUAL))


def members_table(names: list[str], **measures: Array) -> pa.Table:
    columns = {name: arrays.floats(values) for name, values in measures.items()}
    return arrays.table_of({"member": arrays.strings(names), **columns})


@dataclass(frozen=True)
class Committee(Model):
    members: list[Member]

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def batch_size(self) -> int | None:
        return min(filter(None, (own.model.batch_size() for own in self.members)), default=None)
