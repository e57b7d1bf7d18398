"""DRILL THROUGH for episodes: their events, in the windows that hold them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.kernels.episodes.search import Stream
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.classes import saved_settings
from dmql.planner.encoding import places_among
from dmql.planner.event_rows import Reread
from dmql.planner.source import Source
from dmql.tasks.associations.standards import RULE_OPTIONS
from dmql.tasks.episodes.windows import OPTIONS, Windows
from dmql.tasks.sequences.search import without
from dmql.tasks.sequences.spelling import items_of
from dmql.tasks.sequences.stored import Matcher


def events_behind(*columns: str) -> Callable[[Source, dict[str, Any], pa.Table], str]:
    """For results whose episode stands in these columns."""

    def condition(source: Source, details: dict[str, Any], row: pa.Table) -> str:
        reread = Reread(source, details)
        vocabulary = reread.data.vocabulary
        windows = Windows(
            reread.data, saved_settings(details, (*OPTIONS, *RULE_OPTIONS), "support"), source.span
        )
        items = pa.concat_arrays([arrays.whole(items_of(row[name])) for name in columns])
        episode, chosen = places_among(items, vocabulary.items), []
        allowed = Matcher(row[columns[0]], reread.data, details, source).allowed
        for part in reread.data.parts():
            timeline = without(part.timeline, allowed)
            stream, _ = windows.over(timeline)
            events = _taking_part(stream, episode, is_serial=details["is_serial"])
            chosen.append(
                (replace(part, timeline=timeline), arrays.distinct(stream.elements[events]))
            )
        own = f"list_concat({', '.join(a.items_sql() for a in vocabulary.attributes)})"
        listed = source.context.engine.expose(arrays.table_of({"item": items}))
        has_item = f"list_has_any({own}, (SELECT list(item) FROM {listed}))"
        return f"{has_item} AND {reread.condition(chosen, of_elements=True)}"

    return condition


def _taking_part(stream: Stream, episode: Array, *, is_serial: bool) -> Array:
    """The events of its items that lie in a window which holds it."""
    events = np.flatnonzero(np.isin(stream.items, episode))
    items, elements = stream.items[events], stream.elements[events]
    # From each event on, the earliest occurrence. Those that never end reach past the last event.
    firsts = np.searchsorted(elements, elements)
    resumes = np.append(np.searchsorted(elements, elements, side="right"), len(events))
    lasts = firsts
    for step, item in enumerate(episode):
        places = np.append(np.flatnonzero(items == item), len(events))
        since = resumes[lasts] if is_serial and step else firsts
        lasts = np.maximum(lasts, places[np.searchsorted(places, since)])
    enters, leaves = stream.enters[events], stream.leaves[events]
    lows, highs = np.append(enters, np.iinfo(np.int64).max)[lasts], leaves
    lows, highs = lows[lows < highs], highs[lows < highs]
    nexts = np.append(lows, np.iinfo(np.int64).max)[np.searchsorted(highs, enters, side="right")]
    return events[(nexts < leaves) & (enters < leaves)]
