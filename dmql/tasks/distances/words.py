"""How descriptions and reasons speak of a feature."""

from dmql.planner.features.feature import Feature


def extremes(feature: Feature) -> tuple[str, str]:
    is_time = feature.kind in ("date", "timestamp") or feature.type == "TIME"
    return ("early", "late") if is_time else ("low", "high")


def category_words(feature: Feature, code: int) -> str:
    if code >= len(feature.categories):
        return f"no {feature.name}"
    if isinstance(feature.element, str):
        return f"{'with' if feature.categories[code] == 'true' else 'without'} {feature.element}"
    return f"{feature.name} = {feature.categories[code]}"
