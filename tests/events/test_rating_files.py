import bz2
import gzip
import json
import lzma
import math
import time
import unicodedata
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamrec.errors import InvalidInput
from streamrec.events.batch import Kind
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.ratings import read_events

HEADER = ("userId", "movieId", "rating", "timestamp")
ROWS = [
    ("Zoë", "007", 4.5, 1_706_708_700),  # 2024-01-31 13:45 UTC
    ("NA", "7", 2.0, 1_675_296_000),  # 2023-02-02 00:00
    ("12", "x-1", 0.5, 1_706_708_700),
]
IN_ORDER = [ROWS[1], ROWS[0], ROWS[2]]


def table(rows=ROWS, header=HEADER, separator=",", cell=str):
    lines = [header, *rows] if header else rows
    return "".join(separator.join(map(cell, line)) + "\n" for line in lines)


def dated(layout):
    return [(*row[:3], datetime.fromtimestamp(row[3], UTC).strftime(layout)) for row in ROWS]


def objects(keys, rows=ROWS):
    return [dict(zip(keys, row, strict=True)) for row in rows]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    def read(content, scale=None, **choices):
        path = tmp_path / "ratings [1]"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_events(path, FileChoices(**choices), scale, notes.append)

    return read


def rows(batch):
    return list(zip(batch.users, batch.items, batch.values, batch.timestamps, strict=True))


CLEAN = table()
SAME = {
    "clean": CLEAN,
    "tabs": table(separator="\t"),
    "bars": table(separator="|"),
    "double colons": table(header=None, separator="::"),
    "no header": table(header=None),
    "spaces": table(header=None, separator=" "),
    "aligned with spaces": table(separator="  ", cell=lambda value: f"{value:>12}"),
    "decimal commas": table(separator=";").replace(".", ","),
    "decimal commas, no header": table(header=None, separator=";").replace(".", ","),
    "quoted decimal commas": table(cell=lambda value: f'"{value}"').replace(".", ","),
    "quoted and padded": table(separator=" , ", cell=lambda value: f'"{value}"'),
    "padded": table(separator=", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "other names": table(header=("Customer ID", "SKU", "Stars", "Rated At")),
    "typed names": table(header=("user_id:token", "item_id:token", "rating:float", "time (s)")),
    "other order": table([row[::-1] for row in ROWS], HEADER[::-1]),
    "more columns": table([(7, *row, "a b") for row in ROWS], ("", *HEADER, "title")),
    "line break in a cell": table([(*row, '"a\n""b"""') for row in ROWS], (*HEADER, "review")),
    "stray quotes": table([(*row, '"12" LP') for row in ROWS], (*HEADER, "review")),
    "unclosed quote": table([(*row, "ok") for row in ROWS], (*HEADER, "x")).replace("ok", '"ok', 1),
    "title": "Ratings of 2024,,,\nExported by,admin,,\n,,,\n" + CLEAN,
    "title, no header": "My ratings\n\n" + table(header=None),
    "separator line": "sep=;\n" + table(separator=";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "joined files": table(ROWS[:1]) + "\ufeff" + table(ROWS[1:]),
    "totals": CLEAN + "Total,,7.0,\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "no last line end": CLEAN.strip(),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "Mac line ends": CLEAN.replace("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": table(separator="\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "milliseconds": table([(*row[:3], row[3] * 1000) for row in ROWS]),
    "thousands": table([(*row[:3], f'"{row[3]:,}"') for row in ROWS]),
    "serial days": table([(*row[:3], row[3] / 86_400 + 25_569) for row in ROWS]),
    "date and time columns": table(dated("%Y-%m-%d,%H:%M"), (*HEADER[:3], "Date", "Time")),
    "JSON Lines": json_lines(objects(("user", "item", "rating", "timestamp"))),
    "JSON Lines, other names": json_lines(objects(("reviewerID", "asin", "overall", "time"))),
    "JSON Lines, other time": json_lines(objects(("user", "item", "rating", "created_at"))),
    "JSON Lines, nested": json_lines({"payload": fields} for fields in objects(HEADER)),
    "JSON Lines, comment": "// exported\n\n" + json_lines(objects(HEADER)),
    "JSON array": json.dumps(objects(HEADER), indent=2),
} | {
    layout: table(dated(layout), separator=";")
    for layout in [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.000+00:00",
        "%Y-%m-%d %H:%M UTC",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y at %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y%m%d%H%M%S",
    ]
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_files_events_in_time_order(read, form):
    assert rows(read(SAME[form])) == IN_ORDER


def test_parquet_with_its_own_types(read, tmp_path):
    frame = pl.DataFrame(ROWS, HEADER, orient="row").with_columns(
        pl.col("userId").cast(pl.Categorical),
        pl.from_epoch("timestamp").dt.convert_time_zone("Asia/Tokyo"),
        tags=pl.lit(["a"]),
    )
    frame.write_parquet(tmp_path / "p")
    assert rows(read((tmp_path / "p").read_bytes())) == IN_ORDER
    numbers = pl.DataFrame(
        {"user": [1], "item": [2.0], "rating": [3], "day": [datetime(1970, 1, 2)]}
    )
    numbers.cast({"day": pl.Date}).write_parquet(tmp_path / "p")
    assert rows(read((tmp_path / "p").read_bytes())) == [("1", "2", 3, 86_400)]


@pytest.mark.parametrize("zone", ["15:45:00+02:00", "8:15 AM -0530", "15:45 GMT+2"])
def test_time_zones(read, zone):
    assert read(table([("a", "b", 1, f"2024-01-31 {zone}")])).timestamps[0] == ROWS[0][3]


def test_without_times_the_files_order_is_kept(read):
    batch = read(table([row[:3] for row in ROWS], None))
    assert batch.users == ["Zoë", "NA", "12"]
    assert all(map(math.isnan, batch.timestamps))


def test_ids_that_a_data_frame_wrote_as_floats(read):
    assert read("user,item,rating\n1.0,2.0,3\n10.0,2.5,3\n").users == ["1", "10"]


@pytest.mark.parametrize("mark", ",. \xa0")
def test_ids_that_a_spreadsheet_wrote_with_thousands_marks(read, mark):
    batch = read(f"user;item;rating\n1{mark}029;1{mark}029;4\n987;1029;3\n")
    assert batch.users == ["1029", "987"]
    assert batch.items == [f"1{mark}029", "1029"]  # two spellings in one column are two ids


def test_times_in_the_future_become_now(read, notes):
    before = time.time()
    assert before <= read("user,item,rating,date\na,b,1,2999-01-01\n").timestamps[0] <= time.time()
    assert "future" in notes[0]


DOUBTS = [
    ("a,b,1,01/02/2024\n", "line 1: the date '01/02/2024'.*--date-order", {"date_order": "mdy"}),
    ("user;item;rating\na;b;1,234\n", "line 2: 1,234.*--decimal", {"decimal": ","}),
    ("user;item;rating\na;b;1.234\n", "line 2: 1.234.*--decimal", {"decimal": "."}),
    ("Kunde,Ware,Note\na,b,1\n", "'Kunde'.*--columns", {"columns": "user,item,rating"}),
    ("user,Ware,rating\na,b,1\n", "no item column.*--columns", {"columns": "item=ware"}),
    ("user,item,rating,Rating\na,b,1,2\n", "both.*--columns", {"columns": "rating=3"}),
    ("user,item,rating,Datum\na,b,1,2024-01-02\n", "--columns", {"columns": "timestamp=Datum"}),
    ("1704153600,1.5,b,a\n", "--columns", {"columns": "timestamp,rating,item,user"}),
    ("a,b,x,1,y\n", "5 columns.*--columns", {"columns": "user,item,-,rating"}),
    ("user,item\na,b\n", "no rating column.*--interactions", {"interactions": True}),
    ("a,b,1704153600\n", "--interactions", {"interactions": True}),
    (
        "user,item,rating,note\na,b,1,千と千尋の神隠し、七人の侍\n".encode("shift_jis"),
        "--encoding",
        {"encoding": "shift_jis"},
    ),
]


@pytest.mark.parametrize(("content", "message", "answer"), DOUBTS)
def test_a_doubt_names_the_option_that_settles_it(read, content, message, answer):
    with pytest.raises(InvalidInput, match=message):
        read(content)
    [(user, item, value, moment)] = rows(read(content, **answer))
    assert (user, item) == ("a", "b")
    assert 1 <= value <= 1.5
    assert moment == 1_704_153_600 or math.isnan(moment)  # 2024-01-02


def test_other_values_settle_a_decimal_mark(read):
    assert read("user;item;rating\na;b;1.234\na;c;2,5\n").values.tolist() == [1234, 2.5]
    assert read("user;item;rating\na;b;1.234\na;c;2.5\n").values.tolist() == [1.234, 2.5]


BAD_ROWS = """Ratings

user,item,rating,date,review
a,1,4,2024-01-01,"two
lines"
,2,4,2024-01-01
a,3,n/a,2024-01-01

a,4,4,5,2024-01-01,fine
a,5,4,someday
a,1.23E+11,4,2024-01-01
a,7,9,2024-01-01
a,8
a,9,NaN,2024-01-01
b,1,5,2024-01-02
"""
COMPLAINTS = [
    "line 6: user is missing",
    "line 7: rating must be a number",
    "line 9: it has more than 5 fields",
    "line 10: 'someday' is not a date",
    "line 11: a spreadsheet has rounded the item id",
    "line 12: rating 9 is outside the scale 1:5",
    "line 13: rating is missing",
    "line 14: rating must be a number",
]


def test_bad_rows_stop_the_reading_and_are_listed_by_line(read):
    with pytest.raises(InvalidInput, match="8 of 10 rows cannot be used") as refusal:
        read(BAD_ROWS, (1, 5))
    assert all(complaint in str(refusal.value) for complaint in COMPLAINTS)


def test_line_numbers_count_the_line_breaks_in_cells(read):
    text = 'user,item,rating,review\na,x,4,"one\n""two""\n"\n\nb,x,bad,"three\n"\nc,x,,\n'
    with pytest.raises(InvalidInput, match=r"line 6: .*'bad'\n  line 8: rating is missing"):
        read(text)


def test_skipped_rows_are_still_listed(read, notes):
    assert read(BAD_ROWS, (1, 5), skip_bad_rows=True).users == ["a", "b"]
    assert all(complaint in "\n".join(notes) for complaint in COMPLAINTS)


def test_every_skipped_line_is_named_however_many(read, notes):
    text = "user,item,rating\n\n" + "a,b,1\n" * 100 + "a,b,x\n" * 30 + "a,b,1\na,b,x\n"
    assert len(read(text, skip_bad_rows=True)) == 101
    assert notes[1].startswith("  line 103:")
    assert notes[-1] == "  and lines 123-132, 134"


def test_a_bad_first_row_is_not_taken_for_a_header(read):
    with pytest.raises(InvalidInput, match="line 1: rating"):
        read("1,2,x\n" + "1,2,3\n" * 20)


@pytest.mark.parametrize("first", ["-7.5", "+2", ".5"])
def test_a_first_row_of_words_and_a_signed_rating_is_no_header(read, first):
    assert read(f"ann,x,{first}\nbob,y,3\n").values.tolist() == [float(first), 3]


def test_a_header_of_unknown_words_is_not_passed_over_in_silence(read, notes):
    assert read("Kunde,Artikel,Note\nann,x,4\n", columns="user,item,rating").users == ["ann"]
    assert "took line 1 for the header" in notes[0]


def test_json_lines_hold_any_event_and_untimed_ones_stay_after_those_above(read):
    events = [
        {"type": "item", "item": "x", "title": "X"},
        {"user": "a", "item": "x", "rating": 1, "timestamp": 30},
        {"type": "interact", "user": "a", "item": "x", "timestamp": 10},
        {"type": "erase_user", "user": "a"},
        {"type": "unrate", "user": "b", "item": "x", "timestamp": 40},
    ]
    batch = read(json_lines(events))
    assert list(batch.kinds) == [Kind.ITEM, Kind.INTERACT, Kind.RATE, Kind.ERASE_USER, Kind.UNRATE]
    assert batch.descriptions == {0: ("X", None, None, None)}
    with pytest.raises(InvalidInput, match=r"line 7: JSON is malformed"):
        read(json_lines(events) + "\n{oops\n")


def test_interactions_in_tables(read):
    counted = read("user,song,plays\na,b,7\na,c,\n", interactions=True)
    assert (set(counted.kinds), list(counted.values)) == ({Kind.INTERACT}, [7, 1])
    mixed = read("type,user,item,rating,weight\nrate,a,b,4,\ninteract,a,c,,5\nunrate,a,b,,\n")
    assert (list(mixed.kinds), list(mixed.values)) == (
        [Kind.RATE, Kind.INTERACT, Kind.UNRATE],
        [4, 5, 0],
    )
    assert set(read("type,user,item,rating\nmovie,a,b,4\n").kinds) == {Kind.RATE}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"user,item,rating\n", "no rows"),
        (b"[]", "no rows"),
        (b"just\nwords\n", "no columns"),
        (b"PK\x03\x04...", "save the sheet as CSV"),
        (b"PAR1 and no more", "Parquet data is damaged"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (gzip.compress(b"0" * 2**20) * 100, "unpacks to over 200 times"),
        (b"1," * 3000, "3,000 columns"),
        (b'[{"a":' + b"[" * 100_000, "JSON array cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_hold_no_ratings(read, content, message):
    with pytest.raises(InvalidInput, match=rf"ratings \[1\]: .*{message}"):
        read(content)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([content for content in SAME.values() if isinstance(content, str)]),
    st.integers(0, 150),
    st.text(',;:"\n\t .-/0159eZ{}[\0é', max_size=3),
)
def test_a_damaged_file_gives_valid_events_or_a_message(read, content, at, noise):
    try:
        batch = read(content[:at] + noise + content[at + 1 :], skip_bad_rows=True)
    except InvalidInput as refusal:
        assert "ratings [1]: " in str(refusal)
    else:
        assert all(batch.users + batch.items)
        assert all(map(math.isfinite, batch.values))


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("ml-latest-small/ratings.csv", (100_836, 610, 9_724)),
        ("movietweetings-100k/ratings.dat", (100_000, 16_554, 10_506)),
    ],
)
def test_the_public_sets(shared_data, notes, path, counts):
    batch = read_events(shared_data / path, FileChoices(), None, notes.append)
    assert (len(batch), len(set(batch.users)), len(set(batch.items))) == counts
    assert list(batch.timestamps) == sorted(batch.timestamps)
    assert notes == []
