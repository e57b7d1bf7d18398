"""Markdown tables, printed a row at a time so that a long run shows its progress."""


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print_row(*["---"] * len(titles))


def verdict(holds):
    return "holds" if holds else "MISSED"
