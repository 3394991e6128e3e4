"""A generated shop, with planted interests, sets of things that go together, and refills.

The brands and the orders are invented.
"""

from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

Message = dict[str, Any]

# For each category, sets of products that are bought together. A product has its usual price,
# and a * if it gets used up.
_SETS = {
    "Coffee": (
        "Pour-Over Dripper 18, Filter Papers* 5, Gooseneck Kettle 45, Light Roast Beans* 13",
        "Moka Pot 29, Espresso Beans* 12, Milk Frother 19, Espresso Cups 16",
    ),
    "Tea": (
        "Glass Teapot 24, Green Tea* 8, Tea Strainer 6, Tea Caddy 11",
        "Matcha Powder* 19, Matcha Whisk 12, Matcha Bowl 17",
    ),
    "Baking": (
        "Proofing Basket 15, Bread Flour* 4, Dough Scraper 6, Dutch Oven 69",
        "Muffin Tin 13, Paper Cases* 3, Piping Set 11, Vanilla Extract* 7",
    ),
    "Garden": (
        "Seed Tray 7, Tomato Seeds* 3, Potting Soil* 8, Plant Labels 4",
        "Pruning Shears 23, Garden Gloves 9, Garden Twine* 4",
    ),
    "Stationery": (
        "Fountain Pen 35, Ink Cartridges* 5, Dotted Notebook* 14",
        "Watercolour Set 27, Brush Set 15, Watercolour Pad* 10",
    ),
    "Bath": (
        "Safety Razor 32, Razor Blades* 6, Shaving Soap* 9, Shaving Brush 18",
        "Bath Towel 22, Hand Towel 11, Bath Mat 19",
    ),
}
_BRANDS = {"Everyday": 0.7, "Alder": 1.0, "Norrby": 1.1, "Kestrel": 1.3, "Maison Lune": 1.7}
_REGIONS = ("de", "fr", "uk")
_DAY = 86_400
_DAYS = 120
_NEW_DAYS = 10  # in the last of which some products arrive


class _Product(NamedTuple):
    id: str
    name: str
    brand: str
    category: str
    goes_with: tuple[str, ...]  # the names in its set
    is_used_up: bool
    attributes: Message
    fame: float
    arrives: float


def generate_shop(customers: int = 1_200, *, end: float = 1.7e9, seed: int = 0) -> list[Message]:
    """The events of 215 products and their shoppers over 120 days, in time order.

    A customer keeps to two categories and leans to one brand. There are as many guests.
    """
    random = Random(seed)
    start = end - _DAYS * _DAY
    products = list(_products(random, start, end))
    events = [_described(product) for product in products]
    for number in range(1, customers + 1):
        times = sorted(random.uniform(start, end - 3_600) for _ in range(random.randint(3, 9)))
        events += _Shopper(random, products).as_customer(f"customer-{number}", times)
        guest = {"session": f"guest-{number}"}
        events += _Shopper(random, products).browse(guest, random.uniform(start, end - 3_600))
    return sorted(events, key=lambda event: event["timestamp"])


def _products(random: Random, start: float, end: float) -> Iterator[_Product]:
    for category, sets in _SETS.items():
        for listed in sets:
            entries = [entry.rpartition(" ") for entry in listed.split(", ")]
            names = tuple(marked.rstrip("*") for marked, _, _ in entries)
            for name, (marked, _, price) in zip(names, entries, strict=True):
                for brand, markup in _BRANDS.items():
                    attributes = {
                        "brand": brand,
                        "price": round(int(price) * markup * random.uniform(0.9, 1.1)) + 0.95,
                        "in_stock": random.random() < 0.88,
                        "regions": sorted(random.sample(_REGIONS, random.choice((2, 3, 3)))),
                    }
                    is_new = random.random() < 0.08
                    yield _Product(
                        id=f"{brand} {name}".lower().replace(" ", "-"),
                        name=name,
                        brand=brand,
                        category=category,
                        goes_with=names,
                        is_used_up=marked != name,
                        attributes=attributes,
                        fame=random.lognormvariate(0, 0.5),
                        arrives=end - random.uniform(1, _NEW_DAYS) * _DAY if is_new else start,
                    )


def _described(product: _Product) -> Message:
    return {
        "type": "item",
        "item": product.id,
        "title": f"{product.brand} {product.name}",
        "tags": [product.category],
        "attributes": product.attributes,
        "timestamp": int(product.arrives),
    }


class _Shopper:
    def __init__(self, random: Random, products: list[_Product]) -> None:
        self._random = random
        categories, region = random.sample(list(_SETS), 2), random.choice(_REGIONS)
        self._brand = random.choice(list(_BRANDS))
        self._shelf = [
            product
            for product in products
            if product.category in categories and region in product.attributes["regions"]
        ]
        self._owned: dict[str, _Product] = {}  # by name
        self._basket: list[_Product] = []

    def as_customer(self, user: str, times: list[float]) -> Iterator[Message]:
        for visit, time in enumerate(times):
            # The first visit begins as a guest's, with a login at the checkout.
            session = {"session": f"first-visit-of-{user}"}
            yield from self.browse({"user": user} if visit else session, time)
            paid = {"user": user, "timestamp": int(time) + 1_200}
            if not visit:
                yield {"type": "merge", **session, **paid}
            refills = [one for one in self._owned.values() if one.is_used_up]
            order = self._basket + [one for one in refills if self._random.random() < 0.6]
            if order:
                items = [one.id for one in order]
                yield {"type": "interact", "action": "purchase", "items": items, **paid}
                self._owned |= {one.name: one for one in order}

    def browse(self, who: Message, time: float) -> list[Message]:
        """Compare brands of some products of one set, and put some in the basket."""
        shelf = [product for product in self._shelf if product.arrives <= time]
        steps: list[tuple[str, _Product]] = []
        self._basket = []
        for name in self._pick(shelf, 1)[0].goes_with:
            offered = [product for product in shelf if product.name == name]
            if offered and name not in self._owned and self._random.random() < 0.7:
                compared = self._pick(offered, 2)
                steps += [("view", product) for product in compared]
                if self._random.random() < 0.7:
                    steps.append(("cart", compared[-1]))
                    self._basket.append(compared[-1])
        return [
            {"type": "interact", "action": action, "item": product.id, **who}
            | {"timestamp": int(time) + 60 * step}
            for step, (action, product) in enumerate(steps)
        ]

    def _pick(self, products: list[_Product], count: int) -> list[_Product]:
        appeal = [one.fame * (4 if one.brand == self._brand else 1) for one in products]
        return self._random.choices(products, appeal, k=count)
