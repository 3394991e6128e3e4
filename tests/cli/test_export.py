import csv
import json
import stat

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from streamrec import Recommender
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.reader import load
from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.main import main
from streamrec.events.columns import batch_from_events
from streamrec.events.generated_shop import generate_shop
from streamrec.events.schema import check_event
from streamrec.learner.takeover import install
from streamrec.model.predictor import Predictor

FORMS = ["csv", "parquet"]
FORMULAS = ["=1+1", "+49301", "-2+3", "@ann", "'=1+1", "＝1+1", '=HYPERLINK("x","y")']
PLAIN = ["007", "7", "1e5", "-5", "'quoted", "a,b", 'say "hi"', "two\nlines", "Zoë", "null"]


def stored(model, folder):
    with open_store(StoreSettings(data=folder)) as store:
        install(store, Header(), model)
    return folder


def run(*arguments, data):
    return CliRunner().invoke(main, [*map(str, arguments), "--data", str(data)])


def exported(table, file, *options, data):
    done = run("export", table, file, *options, "--json", data=data)
    assert done.exit_code == 0, done.output or done.exception
    if file.suffix == ".parquet":
        rows = pl.read_parquet(file).to_dicts()
    else:
        with file.open(newline="", encoding="utf-8") as text:
            rows = list(csv.DictReader(text))
    assert json.loads(done.stdout)["rows"] == len(rows)
    return rows


@pytest.fixture(scope="module")
def model():
    model = Recommender()
    model.learn_batch(batch_from_events([check_event(one) for one in generate_shop(60)]))
    now = model.counts().stream_time
    for text in FORMULAS + PLAIN:
        model.describe(text, text, [text], attributes={"note": text, "in_stock": True})
        model.interact(text, text, timestamp=now + 0.25, action="purchase")
        model.interact(None, text, timestamp=now, session=text)
    model.learn("customer-1", "alder-moka-pot", 4.5, now)
    model.interact("customer-2", "alder-tea-caddy", timestamp=now, action="dislike")
    model.retract("007", "007", now + 1)
    model.erase_user("customer-3", now)
    return model


@pytest.fixture(scope="module")
def data(model, tmp_path_factory):
    return stored(model, tmp_path_factory.mktemp("stored"))


@pytest.mark.parametrize("form", FORMS)
def test_lists_are_those_that_a_query_gives_under_the_same_rules(model, data, tmp_path, form):
    where = {"in_stock": True, "price": {"$lte": 20}}
    options = ("-n", 3, "--where", json.dumps(where), "--include-seen", "view")
    rows = exported("lists", tmp_path / f"lists.{form}", *options, data=data)
    by_user = {}
    for row in rows:
        by_user.setdefault(row["user"], []).append((int(row["position"]), row["item"]))

    customers = {f"customer-{n}" for n in range(1, 61)} - {"customer-3"}
    assert {user for user in by_user if "customer" in user or "guest" in user} == customers
    for user in customers:
        listed = model.recommend(user, 3, where=where, include_seen=["view"])
        assert by_user[user] == [(at, one.item) for at, one in enumerate(listed, 1)]


@pytest.mark.parametrize("form", FORMS)
def test_events_and_items_are_imported_as_they_were(model, data, tmp_path, form):
    events, items = tmp_path / f"events.{form}", tmp_path / f"items.{form}"
    assert "customer-3" not in {row["user"] for row in exported("events", events, data=data)}
    exported("items", items, data=data)
    done = run("import", events, "--items", items, data=tmp_path / "copy")
    assert done.exit_code == 0, done.output
    with open_store(StoreSettings(data=tmp_path / "copy")) as store:
        copy = load(store, Predictor.restore).model

    def held(source, **who):
        return sorted(map(repr, source.history(**who)))

    for name in [*FORMULAS, *PLAIN, "customer-1", "customer-2", "guest-1"]:
        assert held(copy, user=name) == held(model, user=name)
        assert held(copy, session=name) == held(model, session=name)
    for item in [*FORMULAS, *PLAIN, "alder-moka-pot"]:
        assert copy.item(item) == model.item(item)


@pytest.mark.parametrize("table", ["lists", "events", "items", "vectors"])
def test_text_in_a_csv_stays_text(data, tmp_path, table):
    options = ["--include-seen", "-n", 1000] if table == "lists" else []
    rows = exported(table, tmp_path / "out.csv", *options, data=data)
    exact = exported(table, tmp_path / "out.parquet", *options, data=data)

    assert {row["item"] for row in exact} >= {*FORMULAS, *PLAIN}
    for column in exact[0].keys() & {"user", "session", "item", "title"}:
        texts = [row[column] or "" for row in exact]
        assert [row[column] for row in rows] == ["'" * (t in FORMULAS) + t for t in texts]


@pytest.mark.parametrize("form", FORMS)
def test_vectors_are_the_models(model, data, tmp_path, form):
    rows = exported("vectors", tmp_path / f"vectors.{form}", data=data)
    expected = model.item_vectors()
    assert list(rows[0]) == list(expected) and len(rows) == model.counts().items
    for column in ("activity_0", "content_3"):
        assert expected[column].any()
        assert (np.array([row[column] for row in rows], np.float32) == expected[column]).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("table", ["lists", "events", "items", "vectors"])
def test_an_empty_model_gives_the_columns_alone(tmp_path, table, form):
    file = tmp_path / f"out.{form}"
    assert exported(table, file, data=stored(Recommender(), tmp_path / "empty")) == []
    assert "item" in getattr(pl, f"read_{form}")(file).columns


@pytest.mark.parametrize("form", FORMS)
def test_a_failed_export_leaves_the_older_file(data, tmp_path, monkeypatch, form):
    file = tmp_path / f"lists.{form}"
    exported("lists", file, data=data)
    before, all_lists = file.read_bytes(), Predictor.all_lists

    def cut_short(model, **rules):
        yield next(all_lists(model, **rules))
        raise OSError(28, "No space left on device")

    misspelt = run("export", "lists", file, "--where", '{"prise": 3}', data=data)
    monkeypatch.setattr(Predictor, "all_lists", cut_short)
    full = run("export", "lists", file, data=data)

    assert (misspelt.exit_code, full.exit_code) == (1, 1)
    assert "prise" in misspelt.stderr and "No space left" in full.stderr
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_errors_say_what_to_do(data, tmp_path):
    assert ".parquet or .csv" in run("export", "events", tmp_path / "a.xlsx", data=data).stderr
    assert "No such file" in run("export", "events", tmp_path / "no" / "a.csv", data=data).stderr
    assert "no model" in run("export", "events", tmp_path / "a.csv", data=tmp_path / "no").stderr
