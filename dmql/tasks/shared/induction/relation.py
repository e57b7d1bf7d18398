"""The generalized relation, with the weights of its rows."""

from fractions import Fraction
from typing import Any

from dmql.errors import Error
from dmql.planner.options import Option, number, positive_whole, share
from dmql.planner.summaries.summary import Summary, note_strays, saved_column
from dmql.planner.task import Request, view_of
from dmql.sql import ascending, named_apart, quote_name
from dmql.tasks.shared.induction.climbing import ATTRIBUTE
from dmql.tasks.shared.induction.induction import CLASS, Induction

RELEVANCE = Option("relevance", number, "The gain, in bits, that an attribute must have to stay.")
OPTIONS = (
    ATTRIBUTE,
    Option(
        "relation", positive_whole, "The most rows that the relation keeps, in the first class."
    ),
    Option("noise", share, "The share of its class that a row must have."),
    Option("t_weight", share, "The same as `noise`."),
    Option("count", positive_whole, "The count that a row must have."),
)
D_WEIGHT = Option("d_weight", share, "The share of a row's count that its class must have.")


class Relation:
    def __init__(self, request: Request, weights: tuple[str, ...]) -> None:
        self._request, self._settings, self._weights = request, request.settings, weights
        self._compares = "d_weight" in weights
        clauses = request.clauses
        if clauses.classes[1:] and not self._compares:
            raise Error(
                "This statement describes one class.",
                clauses.classes[1].name.span,
                "Write MINE COMPARISON.",
            )
        self._is_selective = "relevance" in request.settings
        if self._is_selective and not self._compares and not clauses.classes:
            hint = "Name the class with FOR name WHERE ..., which is then set against the rest."
            raise Error("Relevance is judged between classes.", request.statement.span, hint)
        self._induction = Induction(request, compares=self._compares or self._is_selective)
        split = len(request.source.partitions)
        self._partitions = [f"key_{index}" for index in range(split)]
        self._in_class = f"OVER (PARTITION BY {', '.join([*self._partitions, CLASS])})"
        calls, measured = self._induction.calls, self._induction.measured
        measures = (calls.measure(selection, self._in_class) for selection in measured)
        # The result has the count anyway, and its share as t_weight.
        given = {"count", "count%"} if weights else {"count"}
        self._measures = [measure for measure in measures if measure.name not in given]

    def summary(self) -> Summary:
        induction, source = self._induction, self._request.source
        self._generalize()
        climbers, leading = induction.climb.climbers, [CLASS] * self._compares
        reserved = [*leading, "count", *self._weights]
        measures = named_apart((measure.name for measure in self._measures), reserved)
        names = named_apart((climber.name for climber in climbers), reserved + measures)
        table = source.context.read(self._query(names, measures))
        for name, climber in zip(names, climbers, strict=True):
            note_strays(climber.ladder if climber.position else None, table[name])

        shown = [climber.shown() for climber in climbers]
        columns = list(map(saved_column, names, shown))
        analyzed = [selection.text for selection in induction.measured]
        if induction.class_column:
            columns.append(saved_column(CLASS, induction.class_column))
            analyzed.append(induction.class_column.selection)
        view = view_of("RELATED TO", shown, analyzed, leading + names)
        details = {"columns": columns, "compares": self._compares, "view": view}
        return Summary(table, source, induction.size, details, *self._thresholds())

    def _generalize(self) -> None:
        induction, settings, climb = self._induction, self._settings, self._induction.climb
        induction.generalize()
        for climber in list(climb.climbers) if self._is_selective else ():
            _, found = induction.relevances(climber.level, 0)
            if found and found[0].gain < float(settings["relevance"]) - 1e-12:
                climb.remove(climber, f"the gain is under {settings.describe('relevance')}")
        if settings["relation"]:
            induction.shrink(settings["relation"])
        self._request.context.notices.extend(climb.notices())

    def _thresholds(self) -> tuple[dict[str, Any], str]:
        """Those in force, and what to say if they leave no row."""
        settings = self._settings
        given = [own.name for own in (*OPTIONS, D_WEIGHT, RELEVANCE) if settings.given(own.name)]
        values = {name: settings[name] for name in ("attribute", *given)}
        on_rows = [name for name in given if name not in ("attribute", "relation", "relevance")]
        return (
            {name: float(v) if isinstance(v, Fraction) else v for name, v in values.items()},
            f"No row reaches {' and '.join(map(settings.describe, on_rows))}.",
        )

    def _query(self, names: list[str], measures: list[str]) -> str:
        induction, settings = self._induction, self._settings
        levels = [climber.level for climber in induction.climb.climbers]
        keys = [f"key_{len(induction.leading) + index}" for index in range(len(levels))]
        count, same_cell = induction.calls.count, ", ".join(self._partitions + keys) or "NULL"
        totals = {
            "t_weight": f"sum({count}) {self._in_class}",
            "d_weight": f"sum({count}) OVER (PARTITION BY {same_cell})",
        }
        columns = [*self._partitions, *[CLASS] * self._compares]
        columns += [
            f"{level.label_of(key)} AS {quote_name(name)}"
            for level, key, name in zip(levels, keys, names, strict=True)
        ]
        columns.append(f"{count} AS count")
        columns += [
            f"{m.sql} AS {quote_name(name)}"
            for m, name in zip(self._measures, measures, strict=True)
        ]
        columns += [f"{count} / {totals[weight]} AS {weight}" for weight in self._weights]
        tests = [f"{count} >= {settings['count'] or 1}"] + ["place = 0"] * (not self._compares)
        for option, weight in (
            ("noise", "t_weight"),
            ("t_weight", "t_weight"),
            ("d_weight", "d_weight"),
        ):
            if option in settings:
                above, below = settings[option].limit_denominator(10**18).as_integer_ratio()
                tests.append(f"{count}::HUGEINT * {below} >= {totals[weight]} * {above}")
        first, second, *members = (ascending(f"cells.{term}") for term in ["place", CLASS, *keys])
        order = ", ".join([first, second, f"cells.{count} DESC", *members])
        # The weights are of all rows, so the tests come after the windows.
        return (
            f"SELECT {', '.join(columns)}\nFROM (\n{induction.cells(levels)}\n) AS cells\n"
            f"QUALIFY {totals['t_weight']} > 0 AND {' AND '.join(tests)}\nORDER BY {order}"
        )
