import json
import sys

import pytest

from streamrec.evaluation.methods.registry import CLASSIC
from tests.evaluation.streams import tastes, write_csv

ROWS = tastes()


@pytest.fixture
def ratings(tmp_path):
    return write_csv(tmp_path / "ratings.csv", ROWS)


@pytest.fixture
def items(tmp_path):
    rows = [(f"i{i}", f"Film {i}", f"genre{i % 4}") for i in range(50)]
    return write_csv(tmp_path / "items.csv", rows, "item,title,tags")


@pytest.fixture
def views(tmp_path):
    return write_csv(tmp_path / "views.csv", [row[:2] for row in ROWS], "user,item")


@pytest.mark.parametrize(
    ("file", "counts", "target"),
    [
        ("ml-latest-small/ratings.csv", (100_836, 610, 9_724), 0.842),
        ("movietweetings-100k/ratings.dat", (100_000, 16_554, 10_506), 1.590),
    ],
)
def test_prequential_error_on_the_public_sets(streamrec, shared_data, file, counts, target):
    result = json.loads(streamrec.run("evaluate", shared_data / file, "--json").stdout)
    assert (result["events"], result["users"], result["items"]) == counts
    assert (result["protocol"], result["scored"]) == ("prequential", counts[0])
    served, baseline = result["methods"]["streamrec"], result["methods"]["baseline"]
    assert served["mae"] < served["rmse"] <= target
    assert served["rmse"] < baseline["rmse"]
    assert 0.87 <= served["interval_coverage"] <= 0.93


def test_the_table_names_its_protocol_and_shows_the_baseline(run, ratings):
    scores = run("evaluate", ratings, "--json")["methods"]
    lines = run("evaluate", ratings).stdout.splitlines()
    assert lines[0] == f"{len(ROWS)} events, 60 users, 40 items"
    assert lines[2].startswith("Prequential")
    assert {line.split()[0]: line.split()[1] for line in lines[4:6]} == {
        name: f"{scores[name]['rmse']:.4f}" for name in ("baseline", "streamrec")
    }


def test_a_test_file(run, tmp_path):
    train = write_csv(tmp_path / "train.csv", [("a", "x", 1), ("b", "y", 5)])
    test = write_csv(tmp_path / "test.csv", [("a", "y", 4), ("new", "new", 0)])
    result = run("evaluate", train, "--test", test, "--method", "mean", "--json")
    assert (result["protocol"], result["events"], result["scored"]) == ("test", 2, 2)
    assert list(result["methods"]) == ["mean"]
    assert (result["methods"]["mean"]["rmse"], result["methods"]["mean"]["mae"]) == (5**0.5, 2)


def test_all_methods_form_a_ladder_on_one_holdout(run, ratings, items):
    result = run("evaluate", ratings, "--items", items, "--method", "all", "--json")
    assert (result["protocol"], result["scored"]) == ("holdout", round(0.2 * len(ROWS)))
    assert (result["events"], result["items"]) == (len(ROWS), 40)
    assert set(result["methods"]) == {*CLASSIC, "streamrec"}
    errors = [score["rmse"] for score in result["methods"].values()]
    assert errors == sorted(errors, reverse=True)
    assert all(score["seconds"] > 0 for score in result["methods"].values())


def test_all_without_tags_says_what_it_leaves_out(run, ratings):
    result = run("evaluate", ratings, "--method", "all")
    assert "content" in result.stderr and "holdout" in result.stderr
    assert "content" not in result.stdout and "blend" in result.stdout


def test_the_holdout_is_seeded(run, ratings):
    def rmse(*options):
        result = run("evaluate", ratings, "--method", "funk", "--json", *options)
        return result["methods"]["funk"]["rmse"]

    assert rmse("--holdout") == rmse("--holdout", 0.2, "--seed", 0) != rmse("--seed", 1)


def test_ranking_beside_the_ratings(run, ratings):
    result = run("evaluate", ratings, "--ranking", "--queries", 50, "--json")
    assert "streamrec" in result["methods"]
    assert (result["ranking"]["queries"], result["ranking"]["n"]) == (50, 10)
    peers = ["most-rated", "trending", "what-follows", "cosine-neighbours"]
    assert list(result["ranking"]["methods"]) == [*peers, "streamrec"]
    assert "next_order" not in result
    for score in result["ranking"]["methods"].values():
        assert 0 < score["ndcg"] < score["hit_rate"] < 1
        assert 0.25 <= score["coverage"] <= 1


@pytest.mark.parametrize("options", [[], ["--ranking"]])
def test_a_file_of_views_is_ranked(run, views, options):
    shown = run("evaluate", views, "--interactions", *options).stdout
    assert "NDCG@10" in shown and "trending" in shown and "RMSE" not in shown


def test_the_plot_names_the_methods_and_the_protocol(run, ratings, tmp_path):
    run("evaluate", ratings, "--method", "svd", "--method", "mean", "--plot", tmp_path / "p.svg")
    drawn = (tmp_path / "p.svg").read_text()
    assert all(text in drawn for text in ("<!-- svd -->", "<!-- mean -->", "Holdout"))


def test_a_plot_without_matplotlib_names_the_extra(run, ratings, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert (
        "streamrec[plot]" in run("evaluate", ratings, "--plot", tmp_path / "p.png", ok=False).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ratings.csv --test ratings.csv --holdout 0.1", "not both"),
        ("ratings.csv --holdout 1", "0<x<1"),
        ("ratings.csv --holdout nan", "between 0 and 1"),
        ("ratings.csv --method magic", "item-knn"),
        ("ratings.csv --method content", "--items"),
        ("ratings.csv --plot errors.doc", ".png"),
        ("ratings.csv --plot nowhere/errors.png", "no folder"),
        ("views.csv --interactions --method funk", "no ratings"),
    ],
)
def test_refusals_name_the_cause(run, ratings, views, monkeypatch, arguments, message):
    monkeypatch.chdir(ratings.parent)
    assert message in run("evaluate", *arguments.split(), ok=False).stderr
