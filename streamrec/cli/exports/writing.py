"""A table into a Parquet or CSV file, a part at a time, so that it is never whole in memory."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from streamrec.errors import StreamrecError

# What a spreadsheet would calculate. It counts behind apostrophes too, so that taking one off
# always gives the text back.
_FORMULA = r"^'*\s*[=+\-@＝＋－＠]"  # some locales read the full-width signs alike
_NEGATIVE_NUMBER = r"^-[1-9][0-9]{0,14}$"  # as an id, a spreadsheet shows it unchanged


class Written(NamedTuple):
    rows: int
    marked: int = 0  # texts that were kept from becoming formulas


def write_table(parts: Iterable[pl.DataFrame], draft: Path) -> Written:
    """There is at least one part, and all have the same columns. The draft's folder is scratch."""
    try:
        return (_write_csv if draft.suffix.lower() == ".csv" else _write_parquet)(parts, draft)
    except pl.exceptions.ComputeError as error:  # how polars reports a full disk
        raise StreamrecError(f"{draft.name} could not be written: {error}") from None


def _write_parquet(parts: Iterable[pl.DataFrame], draft: Path) -> Written:
    rows, files = 0, []
    for number, part in enumerate(parts):
        files.append(draft.with_name(f"{number}.part"))
        part.write_parquet(files[-1], compression="lz4", statistics=False)
        rows += len(part)
    pl.scan_parquet(files, glob=False, hive_partitioning=False).sink_parquet(draft)
    return Written(rows)


def _write_csv(parts: Iterable[pl.DataFrame], draft: Path) -> Written:
    rows = marked = 0
    text = pl.col(pl.String)
    with draft.open("wb") as file:
        for number, part in enumerate(map(_flat, parts)):
            marked += sum(map(sum, part.select(_is_formula(text).sum()).rows()))
            safe = part.with_columns(_kept_as_text(text))
            safe.write_csv(
                file,
                include_header=number == 0,
                quote_style="non_numeric",
                datetime_format="%Y-%m-%dT%H:%M:%S%.fZ",
            )
            rows += len(part)
    return Written(rows, marked)


def _flat(part: pl.DataFrame) -> pl.DataFrame:
    """A CSV has no lists: they become JSON text."""
    lists = [name for name, kind in part.schema.items() if kind == pl.List]
    return part.with_columns(map(_as_json, map(part.get_column, lists)))


def _as_json(lists: pl.Series) -> pl.Series:
    texts = [None if one is None else msgspec.json.encode(one).decode() for one in lists.to_list()]
    return pl.Series(lists.name, texts, pl.String)


def _is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NEGATIVE_NUMBER)


def _kept_as_text(text: pl.Expr) -> pl.Expr:
    return pl.when(~_is_formula(text)).then(text).otherwise("'" + text)
