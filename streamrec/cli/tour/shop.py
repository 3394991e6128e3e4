"""The pages of `streamrec demo --shop`. They are the requests of `docs/recipes.md`."""

import json
import shlex
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamrec.api import ItemAnswer, Status
from streamrec.cli.output import notice, print_line, print_records
from streamrec.client import Client


class Page(NamedTuple):
    title: str
    query: str
    parameters: dict[str, Any]


_USER = "customer-7"
_ON_SALE = {"in_stock": True, "regions": "de"}
_LOOKED_AT = ["view", "cart"]
_FOUND = [f"{brand}-espresso-beans" for brand in ("alder", "everyday", "kestrel", "norrby")]
_FOUND += ["alder-light-roast-beans", "norrby-light-roast-beans"]

PAGES = (
    Page(
        "Home page: for you",
        "recommend",
        {"user": _USER, "n": 5, "where": _ON_SALE, "limit_per": {"brand": 2}}
        | {"include_seen": _LOOKED_AT},
    ),
    Page("Home page: buy it again", "again", {"user": _USER, "n": 5, "where": _ON_SALE}),
    Page("Home page: new arrivals", "latest", {"user": _USER, "n": 5, "where": _ON_SALE}),
    Page(
        "Product page: alternatives",
        "similar",
        {"item": "alder-moka-pot", "n": 5, "where": _ON_SALE},
    ),
    Page(
        "Basket page: add something small",
        "together",
        {"items": ["alder-safety-razor", "alder-shaving-brush"], "session": "guest-411", "n": 5}
        | {"where": _ON_SALE | {"price": {"$lte": 20}}, "include_seen": _LOOKED_AT},
    ),
    Page(
        "Category page: baking, with the shop's own brand raised and one item pinned",
        "recommend",
        {"user": _USER, "n": 5, "offset": 0, "tags": ["baking"], "where": _ON_SALE}
        | {"include_seen": True, "boost": [{"where": {"brand": "Everyday"}, "by": 2}]}
        | {"pin": {"norrby-dutch-oven": 1}},
    ),
    Page("Search page: the hits for beans, in order", "rank", {"user": _USER, "items": _FOUND}),
)


@dataclass(frozen=True)
class ShopTour:
    status: Status
    seconds: float
    url: str
    bought: list[ItemAnswer]  # by the customer
    lists: list[list[ItemAnswer]]  # for each page

    def summary(self) -> dict[str, Any]:
        counts = ("events", "rejected", "interactions", "users", "items")
        return {
            "generated": True,
            **{name: getattr(self.status, name) for name in counts},
            "seconds": self.seconds,
            "pages": [
                page._asdict() | {"items": products}
                for page, products in zip(PAGES, self.lists, strict=True)
            ],
        }

    def show(self) -> None:
        status, bought = self.status, ", ".join(one.title or one.item for one in self.bought)
        print_line(
            f"Learned {status.events:,} events of {status.users:,} shoppers on {status.items:,} "
            f"products in {self.seconds:.1f} s. The shop and its orders are generated."
        )
        print_line(f"{_USER} shops from Germany, and has bought: {bought}.")
        for page, products in zip(PAGES, self.lists, strict=True):
            print_line()
            print_records([_row(product) for product in products], page.title)
            body = shlex.quote(json.dumps(page.parameters))
            print_line(f"$ curl {self.url}/v1/{page.query} -d {body}")

    def invite(self, url: str) -> None:
        notice("")
        notice(f"Serving on. Open the console at {url}/#user={_USER} or try the requests above.")
        notice("docs/recipes.md explains them. Ctrl-C stops the demo.")


def visit_shop(client: Client, seconds: float, url: str) -> ShopTour:
    purchases = (one.item for one in client.history(_USER) if one.action == "purchase")
    bought = [client.item(item) for item in dict.fromkeys(purchases) if item]
    answers = (client.ask(page.query, **page.parameters) for page in PAGES)
    lists = [[client.item(entry.item) for entry in answer] for answer in answers]
    return ShopTour(client.status(), seconds, url, bought, lists)


def _row(product: ItemAnswer) -> dict[str, object]:
    attributes = product.attributes
    return {
        "Product": product.title,
        "Price": f"{attributes['price']:.2f}",
        "In stock": attributes["in_stock"],
        "Sold in": " ".join(attributes["regions"]),
    }
