"""What the reading of one file has to tell: remarks, and the rows that cannot be used."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streamrec.errors import InvalidInput
from streamrec.events.reasons import shown

Notify = Callable[[str], None]
LISTED_ROWS = 20  # with their reasons; any others are listed by number


class Report:
    def __init__(self, name: str, notify: Notify) -> None:
        self.unit = "line"  # what the numbers count
        self._name = name
        self._notify = notify
        self._bad: dict[int, str] = {}

    def note(self, remark: str) -> None:
        self._notify(f"{self._name}: {remark}.")

    def bad_row(self, number: int, reason: str) -> None:
        self._bad.setdefault(number, reason)

    def settle(self, good_rows: int, skip_bad_rows: bool) -> None:
        """Stop at bad rows or, if the user asked for that, list them and go on."""
        if not self._bad:
            if not good_rows:
                raise InvalidInput("it holds no rows of data")
            return
        numbers = sorted(self._bad)
        summary = f"{len(numbers):,} of {len(numbers) + good_rows:,} rows cannot be used"
        listing = [f"  {self.unit} {n}: {self._bad[n]}" for n in numbers[:LISTED_ROWS]]
        others = numbers[LISTED_ROWS:]
        if skip_bad_rows and good_rows:
            self.note(f"{summary}, and are left out")
            if others:
                listing.append(f"  and {self.unit}s {spans(others)}")
            for line in listing:
                self._notify(line)
            return
        if others:
            listing.append(f"  and {len(others):,} more")
        advice = "Correct them, or pass --skip-bad-rows to go on without them."
        if not good_rows:
            advice = "If the columns were mistaken for each other, say which is which (--columns)."
        raise InvalidInput("\n".join([f"{summary}, so the file is refused.", *listing, advice]))


@contextmanager
def reporting(file: str | Path, notify: Notify) -> Iterator[Report]:
    """Puts the file's name before every remark and error."""
    name = "standard input" if file == "-" else str(file)
    try:
        yield Report(name, notify)
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error}") from None


def listed(names: Iterable[str]) -> str:
    """The first few distinct ones."""
    distinct = [*dict.fromkeys(names)]
    more = " and more" if len(distinct) > LISTED_ROWS else ""
    return ", ".join(map(shown, distinct[:LISTED_ROWS])) + more


def spans(numbers: list[int]) -> str:
    """Rising numbers as `1-3, 7`."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
