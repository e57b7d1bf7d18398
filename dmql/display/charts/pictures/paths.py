"""Paths through a site, as a flow that branches."""

import numpy as np

from dmql.display.charts.picture import Figure, Fit, Picture
from dmql.display.charts.plots.branches import Branch, branches
from dmql.display.charts.subject import Subject
from dmql.display.charts.words import first_of, number_text, shortened

_MOST_PATHS, _MOST_LEAVES, _MOST_STEPS = 60, 16, 8


def _fits(subject: Subject) -> Fit:
    if not (subject.has_lists("sequence") and subject.has_numbers("count", "support")):
        return Fit.NO
    return Fit.BEST if subject.task == "PATHS" else Fit.ALSO


def _longest(paths: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Those that are no run within another, which would be drawn twice."""
    runs = {
        path[start:end]
        for path in paths
        for start in range(len(path))
        for end in range(start + 1, len(path) + 1)
        if end - start < len(path)
    }
    return [path for path in paths if path not in runs]


def _draw(subject: Subject) -> Figure:
    first = subject.head(_MOST_PATHS)
    whole = list(map(tuple, first.lists("sequence")))
    paths = [
        path if len(path) <= _MOST_STEPS else (*path[: _MOST_STEPS - 1], "…") for path in whole
    ]
    while len(_longest(paths)) > _MOST_LEAVES:
        paths.pop()
    supports = dict(zip(whole, np.nan_to_num(first["support"].values), strict=True))
    root, longest = Branch(), set(_longest(paths))
    for path, full in zip(paths, whole, strict=False):
        for steps, branch in enumerate(root.grown(list(path)) if path in longest else ()):
            support = supports.get(path[:steps])
            branch.weight = max(branch.weight, supports[full] if support is None else support)
            if steps and support is not None:
                share = number_text(support, is_share=True)
                branch.label = f"{shortened(path[steps - 1], 30)} ({share})"
    for branch in root.walk():
        branch.children = dict(sorted(branch.children.items(), key=lambda own: -own[1].weight))
    noun = "paths" if subject.task == "PATHS" else "sequences"
    how = "Each figure is the support of the steps up to there."
    notes = [how, *first_of(len(paths), len(subject), noun)]
    return Figure(branches(root, are_leaves_level=False)[0], f"Frequent {noun}", notes)


PICTURE = Picture(("flow", "path flow", "tree"), _fits, _draw)
