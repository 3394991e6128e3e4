import json
import re

import httpx

from streamrec import Client
from tests.cli.terminal import on_a_terminal
from tests.evaluation.streams import tastes, write_csv
from tests.services.waiting import wait_for


def test_generated_ratings_are_called_so_and_served_on_until_it_is_stopped(streamrec, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    demo = streamrec.start("demo", "--port", 0, env={"TMPDIR": scratch})
    demo.wait_until(lambda: "Ctrl-C" in demo.output())
    shown = demo.output()
    assert "The ratings are generated" in shown and "later (personal)" in shown
    served, baseline = re.search(r"RMSE ([\d.]+); the baseline alone ([\d.]+)\.", shown).groups()
    assert float(served) < 0.8 * float(baseline)

    url = re.search(r"console at (\S+)/#", shown)[1]
    assert "<title>streamrec" in httpx.get(url, trust_env=False, timeout=60).text
    with Client(url, timeout=60) as client:
        events = client.status().events
        wait_for(lambda: client.status().events > events, "more ratings to trickle in")
    suggested = re.search(r"streamrec (recommend .*)", shown)[1]
    assert "The " in streamrec.run(*suggested.split()).stdout

    assert demo.stop() == 0
    assert not list(scratch.iterdir())
    assert "Traceback" not in demo.output()


def test_a_users_files_with_a_progress_bar(tmp_path):
    rows = tastes()
    ratings = write_csv(tmp_path / "ratings.csv", rows)
    films = [(f"i{i}", f"[red]Film {i}\x1b[2J") for i in range(40)]
    items = write_csv(tmp_path / "items.csv", films, "item,title")
    shown, terminal = on_a_terminal("demo", ratings, "--items", items, "--exit", cwd=tmp_path)
    assert f"Learned {len(rows)} ratings from 60 users on 40 items" in shown
    assert "generated" not in shown
    assert "[red]Film" in shown and "\x1b" not in shown
    assert "Publishing and learning" in terminal and f"of {len(rows) + 40:,}" in terminal
    assert {path.name for path in tmp_path.iterdir()} == {"ratings.csv", "items.csv"}


def test_orders_that_end_with_a_guests_show_a_customers_list_and_no_rating(streamrec, tmp_path):
    rows = [(at, user, item, 1) for at, (user, item, *_) in enumerate(tastes())]
    rows.append((len(rows), "", "i1", 1))
    orders = write_csv(tmp_path / "orders.csv", rows, "InvoiceNo,CustomerID,StockCode,Quantity")
    shown = streamrec.run("demo", orders, "--exit").stdout
    assert f"Recommended for {rows[-2][1]}" in shown and "Predicted" not in shown


def test_on_real_servers_it_keeps_away_from_the_configured_topic_and_model(
    streamrec, tmp_path, kafka, redis_url, name
):
    rows = tastes()
    views = write_csv(tmp_path / "views.csv", [row[:2] for row in rows], "user,item")
    settings = {"KAFKA": kafka, "REDIS": redis_url, "TOPIC": name, "MODEL": name}
    variables = {f"STREAMREC_{key}": value for key, value in settings.items()}
    done = streamrec.run("demo", views, "--interactions", "--exit", "--json", env=variables)
    result = json.loads(done.stdout)
    assert (result["interactions"], result["ratings"]) == (len(rows), 0)
    assert result["topic"].startswith("demo-") and result["model"].startswith("demo-")
    assert result["topic"] in done.stderr
    assert result["newcomer"]["before"]["source"] == "trending"
    assert result["newcomer"]["after"]["source"] == "personal"
