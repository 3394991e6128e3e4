import math
import pickle
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamrec.errors import InvalidInput
from streamrec.events.columns import batch_from_columns, epoch_seconds
from streamrec.events.fields import (
    check_description,
    check_id,
    check_rating,
    check_timestamp,
    check_weight,
)

MOMENT = 1_700_000_000  # 2023-11-14 22:13:20 UTC


@pytest.mark.parametrize("value", [42, "42", 42.0, np.int32(42), np.float32(42), np.str_("42")])
def test_a_number_and_its_text_are_one_id(value):
    assert check_id(value) == "42"
    assert type(check_id(value)) is str


@pytest.mark.parametrize("value", ["042", " a ", "é\n", "x" * 256])
def test_text_ids_are_kept_as_they_are(value):
    assert check_id(value) == value


@pytest.mark.parametrize(
    "value",
    ["", "x" * 257, "a\0", "\ud800", None, True, np.True_, 1.5, 2.0**53, math.nan, b"a", [1]],
    ids=ascii,
)
def test_other_ids_are_refused(value):
    with pytest.raises(InvalidInput):
        check_id(value)


def test_huge_integers_are_refused_without_being_printed():
    for check in (check_id, check_rating, check_weight, check_timestamp):
        with pytest.raises(InvalidInput):
            check(10**5000)


@pytest.mark.parametrize("value", [4, 4.0, "4", " 4.0", "4e0", np.float32(4), Decimal(4)])
def test_ratings_are_numbers_or_numeric_strings(value):
    assert check_rating(value, (1, 5)) == 4.0


@pytest.mark.parametrize("value", [True, np.True_, None, "nan", "inf", 1e39, "4_5", "4,5", [4], ""])
def test_other_ratings_are_refused(value):
    with pytest.raises(InvalidInput, match="rating must be a number"):
        check_rating(value)


def test_a_scale_includes_its_ends_and_its_error_survives_pickling():
    assert [check_rating(end, (1, 5)) for end in (1, 5)] == [1, 5]
    with pytest.raises(InvalidInput) as refusal:
        check_rating(5.5, (1, 5))
    assert str(pickle.loads(pickle.dumps(refusal.value))) == "rating 5.5 is outside the scale 1:5"


@pytest.mark.parametrize(
    "value",
    [
        MOMENT,
        MOMENT * 1000,
        MOMENT * 10**6,
        MOMENT * 10**9,
        str(MOMENT),
        "2023-11-14T22:13:20Z",
        "2023-11-14 22:13:20",
        "2023-11-15T00:13:20+02:00",
        datetime(2023, 11, 14, 22, 13, 20),
        datetime(2023, 11, 14, 17, 13, 20, tzinfo=timezone(timedelta(hours=-5))),
        np.datetime64("2023-11-14T22:13:20", "ns"),
        pd.Timestamp("2023-11-14T22:13:20"),
    ],
    ids=repr,
)
def test_timestamps_in_every_form(value):
    assert check_timestamp(value) == MOMENT


def test_milliseconds_of_the_nineties_and_seconds_of_the_year_9999_are_told_apart():
    assert check_timestamp(828_124_615_000) == 828_124_615
    assert check_timestamp(253_402_300_799) == 253_402_300_799
    assert check_timestamp(date(1970, 1, 2)) == 86_400
    assert math.isnan(check_timestamp(None))


@pytest.mark.parametrize("value", [-1, True, math.nan, 1e39, "yesterday", "0001-01-01", pd.NaT])
def test_other_timestamps_are_refused(value):
    with pytest.raises(InvalidInput, match="timestamp must be"):
        check_timestamp(value)


@given(st.floats(allow_nan=False) | st.floats(0, 1e21))
def test_columns_of_times_agree_with_single_ones(number):
    try:
        expected = check_timestamp(number)
    except InvalidInput:
        expected = math.inf
    assert epoch_seconds(np.array([number]))[0] == expected


def test_descriptions():
    described = check_description(1917, ["war", "", "war", 7], np.True_)
    assert described == ("1917", ("war", "7"), True, None)
    assert check_description(None, "drama", None) == (None, ("drama",), None, None)
    for bad in [("x" * 1025,), (None, {"a": 1}), (None, [None]), (None, None, "yes")]:
        with pytest.raises(InvalidInput):
            check_description(*bad)


@pytest.mark.parametrize("column", [list, tuple, np.array, pd.Series, pl.Series, iter])
def test_columns_of_any_library(column):
    moments = [datetime.fromtimestamp(MOMENT + late, UTC).replace(tzinfo=None) for late in (0, 9)]
    for times in ([MOMENT, MOMENT + 9], moments, [moment.isoformat() for moment in moments]):
        batch = batch_from_columns(
            column([7, 8]), column(["a", "é"]), column([4, 5]), column(times)
        )
        assert (batch.users, batch.items) == (["7", "8"], ["a", "é"])
        assert batch.values.tolist() == [4, 5]
        assert batch.timestamps.tolist() == [MOMENT, MOMENT + 9]


def test_zoned_and_missing_times_in_data_frames():
    zoned = pd.Series(pd.to_datetime([MOMENT, None], unit="s", utc=True)).dt.tz_convert("Japan")
    in_polars = pl.from_epoch(pl.Series([MOMENT, None])).dt.convert_time_zone("Japan")
    for times in (zoned, in_polars, [MOMENT, None]):
        batch = batch_from_columns(pd.Categorical(["a", "a"]), [1, 2], [3, 4], times)
        np.testing.assert_array_equal(batch.timestamps, [MOMENT, np.nan])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ((["a", ""], [1, 2], [3, 4]), r"users\[1\]"),
        ((["a", "b\0c"], [1, 2], [3, 4]), r"users\[1\]"),
        (([1, 2], pd.Series([1, None]), [3, 4]), r"items\[1\]"),
        (([1, True], [1, 2], [3, 4]), r"users\[1\]"),
        (([1, 2], [1, 2], [3, True]), r"ratings\[1\]"),
        (([1, 2], [1, 2], np.array([True, False])), r"ratings\[0\]"),
        (([1, 2], [1, 2], np.array([3, np.nan])), r"ratings\[1\]"),
        (([1, 2], [1, 2], [3, 9], None, (1, 5)), r"ratings\[1\]: rating 9 is outside"),
        (([1, 2], [1, 2], [3, 4], np.array([5, -5])), r"timestamps\[1\]"),
        (([1, 2], [1], [3, 4]), "2 users, 1 items"),
        (("ab", [1, 2], [3, 4]), "users must be a list"),
        (([1, 2], [1, 2], np.ones((2, 1))), "ratings must be a list"),
    ],
)
def test_a_bad_column_names_its_first_bad_position(columns, message):
    with pytest.raises(InvalidInput, match=message):
        batch_from_columns(*columns)


def test_what_clients_use_does_not_load_numpy():
    modules = "import sys, streamrec.events.parsing, streamrec.events.encoder; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", modules], text=True).split()
    assert "msgspec" in loaded
    assert "numpy" not in loaded
