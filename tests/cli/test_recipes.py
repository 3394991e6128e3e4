"""The commands of `docs/recipes.md`, read from the page and run in its order."""

import csv
import json
import re
import shlex
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from streamrec import Client
from streamrec.cli.tour.shop import PAGES
from streamrec.events.generated_shop import generate_shop
from tests.services.processes import Streamrec, free_port
from tests.services.waiting import wait_for

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()


def commands_under(heading):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE)[1]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    return [shlex.split(block.replace("\\\n", " ")) for block in blocks]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    ports = {"8000": free_port(), "8001": free_port()}
    with Streamrec(tmp_path_factory.mktemp("recipes")) as streamrec:

        def run(program, *words):
            if program == "curl":
                port, path = re.fullmatch(r"localhost:(\d+)(.*)", words[0]).groups()
                method, body = ("POST", words[2]) if words[1:2] == ("-d",) else ("GET", None)
                url = f"http://localhost:{ports[port]}{path}"
                response = httpx.request(method, url, content=body, trust_env=False, timeout=120)
                assert response.status_code == 200, response.text
                return response.json()
            words = [ports.get(word, word) for word in words]
            if words[-1] == "&":
                return streamrec.start(*words[:-1], env={"STREAMREC_PORT": ports["8000"]})
            return streamrec.run(*words)

        def follow(heading):
            return [run(*command) for command in commands_under(heading)]

        [demo] = follow("Recipes for a shop")
        demo.wait_until(lambda: "Ctrl-C" in demo.output(), timeout=280)
        with Client(f"http://127.0.0.1:{ports['8000']}") as client:
            yield SimpleNamespace(
                run=run, follow=follow, client=client, demo=demo, folder=streamrec.folder
            )


def on_sale(shop, answer):
    """The answer's products, which must be in stock and sold in Germany."""
    products = [shop.client.item(entry["item"]) for entry in answer["items"]]
    assert all(one.attributes["in_stock"] and "de" in one.attributes["regions"] for one in products)
    assert all(entry.get("rating") is None for entry in answer["items"])
    return products


def bought(shop, user):
    return {one.item for one in shop.client.history(user) if one.action == "purchase"}


def test_the_demo_shows_the_pages_requests_and_their_answers(shop):
    headings = re.findall(r"^## (.* page)$", PAGE, re.MULTILINE)
    requests = [command for heading in headings for command in commands_under(heading)]
    assert [(url.rpartition("/")[2], json.loads(body)) for _, url, _, body in requests] == [
        (page.query, page.parameters) for page in PAGES
    ]
    tables = shop.demo.output().split("\n\n")[1:]
    for request, table in zip(requests, tables, strict=False):
        shown = [line.split("  ")[0] for line in table.splitlines()[2:-1]]
        assert shown == [entry["title"] for entry in shop.run(*request)["items"]]
    assert len(tables) > len(requests)


def test_home_page(shop):
    best, again, new = (on_sale(shop, answer) for answer in shop.follow("Home page"))
    owned = bought(shop, "customer-7")
    categories = {tag for item in owned for tag in shop.client.item(item).tags}

    assert len(best) == len(new) == 5
    assert max(Counter(one.attributes["brand"] for one in best).values()) <= 2
    assert not owned & {one.item for one in best}
    assert {tag for one in best[:3] for tag in one.tags} <= categories
    assert {one.item for one in again} <= owned
    assert again[0].title.endswith("Beans")  # which get used up, as a pot does not
    described = [event["item"] for event in generate_shop() if event["type"] == "item"]
    assert {one.item for one in new} <= set(described[-len(described) // 10 :])


def test_product_page(shop):
    [answer] = shop.follow("Product page")
    products = on_sale(shop, answer)
    assert len(products) == 5
    assert products[0].title.endswith("Moka Pot") and products[0].item != "alder-moka-pot"


def test_basket_page(shop):
    [answer] = shop.follow("Basket page")
    products = on_sale(shop, answer)
    assert len(products) == 5 and all(one.attributes["price"] <= 20 for one in products)
    assert all("Razor" in one.title or "Shaving" in one.title for one in products)
    assert products[0].title.endswith(("Razor Blades", "Shaving Soap"))


def test_category_page(shop):
    [[*request, body]] = commands_under("Category page")
    pages = [
        on_sale(shop, shop.run(*request, json.dumps(json.loads(body) | {"offset": offset})))
        for offset in (0, 5)
    ]
    assert pages[0][0].item == "norrby-dutch-oven"
    assert [one.tags for page in pages for one in page] == [["Baking"]] * 10
    assert len({one.item for page in pages for one in page}) == 10


def test_search_page(shop):
    [[*request, body]] = commands_under("Search page")
    ranked = [entry["item"] for entry in shop.run(*request, body)["items"]]
    assert sorted(ranked) == sorted(json.loads(body)["items"])
    assert ranked[0] in bought(shop, "customer-7")


def test_e_mail(shop):
    shop.follow("E-mail")
    with (shop.folder / "mail.csv").open() as file:
        rows = list(csv.DictReader(file))
    per_user = Counter(row["user"] for row in rows)
    assert len(per_user) >= 1_200 and set(per_user.values()) == {3}
    assert not any(user.startswith("guest") for user in per_user)
    assert all(shop.client.item(item).attributes["in_stock"] for item in {r["item"] for r in rows})


def test_shadow_model(shop):
    start, ask = commands_under("Shadow model")
    shadow, live = shop.run(*start), shop.client.status()
    shadow.wait_until(
        lambda: shop.run(*ask)["events"] == live.events, ignoring=httpx.TransportError
    )
    status = wait_for(lambda: (found := shop.run(*ask))["lag"] == 0 and found)
    assert shadow.stop() == 0

    assert (status["model"], status["interactions"]) == ("shadow", live.interactions)
    assert status["drift"]["ndcg"]["streamrec"] > status["drift"]["ndcg"]["trending"]
    assert shop.client.status().version == live.version


def test_your_own_orders(shop):
    (shop.folder / "orders.csv").write_text(
        "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID\n"
        "1,A1,BLUE MUG,2,2024-03-01 09:00,2.50,7\n"
        "2,B2,RED PAN,1,2024-03-02 09:00,9.00,\n"
    )
    [done] = shop.follow("Your own orders")
    assert "2 items" in done.stdout


def test_what_to_send(shop):
    [answer] = shop.follow("What to send")
    assert (answer["accepted"], answer["ignored_fields"]) == (5, [])
    assert bought(shop, "ann") == {"cocoa", "alder-muffin-tin"}
    assert shop.client.item("cocoa").attributes == {
        "price": 6.95,
        "in_stock": False,
        "regions": ["de", "fr"],
        "brand": "Alder",
    }
