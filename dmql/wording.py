"""Counts and lists, as messages write them."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + more


def left_to_chance(count: int, noun: str) -> str:
    return f"Left out {counted(count, noun)} that chance explains. Give a threshold to see them."
