"""Markdown tables, ready to paste into the docs."""

from collections.abc import Iterable, Sequence


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Print a table. Cells that are not yet text get a default format; None is a dash."""
    if title:
        print(f"### {title}\n")
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)
    print(flush=True)


def ratio(value: float) -> str:
    return f"{value:.2f}×"


def verdict(met: bool) -> str:
    return "met" if met else "**not met**"


def measured_verdict(margin: float, error: float) -> str:
    """For a sampled figure that lies `margin` above its target."""
    return "above by less than its error" if 0 <= margin < error else verdict(margin >= 0)


def _cell(value: object) -> str:
    match value:
        case None:
            return "–"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case _:
            return str(value)
