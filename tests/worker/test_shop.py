"""A shop's queries and writes, by every way in."""

import json
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from streamrec import Client, InvalidInput, api
from streamrec.cli.main import main
from streamrec.events.generated_shop import generate_shop
from streamrec.model.filters import MAX_BASKET, MAX_CLAUSES, MAX_OFFSET, MAX_RANKED
from tests.worker.sites import error_of, ids, own_site
from tests.worker.test_parameters import as_pairs

USER, POT, BEANS = "customer-7", "alder-moka-pot", "everyday-espresso-beans"
RULES = {
    "where": {"in_stock": True, "price": {"$lte": 30}},
    "boost": [{"where": {"brand": "Kestrel"}, "by": 3}],
    "pin": {BEANS: 2},
    "offset": 1,
    "include_seen": ["view", "cart"],
}
ASKED = [
    ("recommend", {"user": USER, **RULES}),
    ("recommend", {"session": "guest-7", "items": [POT, BEANS], "explain": True}),
    ("similar", {"item": POT, "user": USER, **RULES}),
    ("together", {"items": [POT], "session": "guest-7", **RULES}),
    ("again", {"user": USER, "n": 3}),
    ("latest", {"where": {"regions": "de"}}),
    ("rank", {"items": ["nothing", POT, BEANS], "user": USER}),
    ("history", {"user": USER}),
    ("history", {"session": "guest-7"}),
    ("item", {"item": POT}),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory, redis_url):
    with own_site(tmp_path_factory.mktemp("shop"), redis_url, generate_shop(200)) as site:
        yield site


def command(site, *arguments):
    return CliRunner().invoke(main, [*arguments, "--url", site.url])


def held(site, user=None, session=None):
    events = site.client.history(user, session=session)
    return {(one.item, one.action) for one in events if one.type == "interact"}


@pytest.mark.parametrize(("query", "fields"), ASKED)
def test_every_way_in_gives_the_same_answer(site, redis_url, query, fields):
    pairs = list(as_pairs(fields))
    options = [
        "--explain" if name == "explain" else f"--{name.replace('_', '-')}={value}"
        for name, value in pairs
    ]
    counted = site.metric("requests_total", route=query, code="2xx")
    posted = site.http.post(f"/v1/{query}", json=fields).json()

    assert posted.get("items") or posted.get("events") or posted["known"]
    assert site.http.get(f"/v1/{query}", params=pairs).json() == posted
    assert json.loads(command(site, query, *options, "--json").stdout) == posted
    for url in (site.url, redis_url):
        with Client(url, model=site.model) as client:
            answer = getattr(client, query)(**fields)
            assert json.loads(msgspec.json.encode(answer)) == posted
    assert site.metric("requests_total", route=query, code="2xx") == counted + 5


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ("recommend?where={price:3}", "`where` must be JSON"),
        ("recommend?where=[]", "$.where"),
        ('recommend?where={"price":{"$lesser":3}}', "$lesser"),
        ('latest?where={"prise":3}', "prise"),
        ("recommend?where=" + "[" * 5_000, "`where`"),
        ('recommend?boost=[{"where":{}}]', "`by`"),
        ('recommend?boost=[{"where":{"brand":"Alder"},"by":0}]', "by"),
        ('recommend?pin={"a":0}', "$.pin"),
        ('recommend?limit_per={"barnd":2}', "barnd"),
        ("recommend?offset=-1", "$.offset"),
        ("recommend?include_seen=buy", "include_seen"),
        ("together", "`items`"),
        ("again", "`user` or `session`"),
        ("history", "`user` or `session`"),
        ("rank?items=a&offset=1", "offset"),
        ("history?session=%00", "session"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_parameter_is_named(site, path, named):
    response = site.http.get(f"/v1/{path}")
    assert error_of(response)[0] == 400
    assert named in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("query", "limit", "body"),
    [
        ("recommend", MAX_BASKET, lambda n: {"items": list(range(n))}),
        ("together", MAX_BASKET, lambda n: {"items": list(range(n))}),
        ("rank", MAX_RANKED, lambda n: {"items": list(range(n))}),
        ("latest", MAX_OFFSET, lambda n: {"offset": n, "n": api.MAX_N}),
    ],
)
def test_each_limit_is_where_it_is_stated(site, query, limit, body):
    assert site.http.post(f"/v1/{query}", json=body(limit)).status_code == 200
    assert error_of(site.http.post(f"/v1/{query}", json=body(limit + 1)))[0] == 400


@pytest.mark.parametrize(
    "where",
    [
        *(b'{"$not":' * depth + b'{"price":1}' + b"}" * depth for depth in (50, 900, 100_000)),
        json.dumps({"$or": [{"price": n} for n in range(1_000 * MAX_CLAUSES)]}).encode(),
    ],
    ids=len,
)
def test_a_rule_past_its_limits_is_refused(site, where):
    response = site.http.post("/v1/recommend", content=b'{"where":%s}' % where)
    assert error_of(response) == (400, "invalid_request")


@pytest.mark.parametrize("rule", ["where", "boost", "pin", "limit_per"])
def test_a_huge_rule_is_refused_unread(site, redis_url, rule):
    for url in (site.url, redis_url):
        with Client(url, model=site.model) as client, pytest.raises(InvalidInput) as refusal:
            client.latest(**{rule: {f"name{n}": 1 for n in range(api.MAX_RULE_BYTES // 10)}})
        assert str(refusal.value) == f"`{rule}` may hold {api.MAX_RULE_BYTES:,} bytes"


def test_a_site_with_no_ratings_shows_none(site):
    assert {one.rating for one in site.client.recommend(USER)} == {None}
    for arguments in (["recommend", USER], ["again", USER], ["together", POT], ["rank", POT]):
        assert command(site, *arguments).stdout.split()[:4] != ["Item", "Title", "Score", "Rating"]
        assert command(site, *arguments).stdout.split()[:3] == ["Item", "Title", "Score"]


def test_an_item_and_a_history_print_for_people(site):
    assert '"brand": "Alder"' in command(site, "item", POT).stdout
    assert "unknown" in command(site, "item", "nothing").stderr
    assert "purchase" in command(site, "history", USER).stdout
    assert command(site, "history", "nobody").stdout == ""


def test_answers_become_data_frames(site):
    listed, history = site.client.recommend(USER), site.client.history(USER)
    assert pd.DataFrame(listed)["item"].tolist() == ids(listed)
    assert pd.DataFrame(history)["type"].tolist() == [one.type for one in history]
    predicted, concepts = site.client.predict_many([(USER, POT)]), site.client.concepts()
    assert pd.DataFrame(predicted)["std"].tolist() == [predicted.predictions[0].std]
    assert pd.DataFrame(concepts)["energy"].tolist() == [one.energy for one in concepts.concepts]


def test_a_visit_from_the_first_view_to_a_refund(site, name):
    client = site.client
    client.interact(item=POT, session=name, action="view", wait=True)
    assert (held(site, session=name), held(site, name)) == ({(POT, "view")}, set())

    client.merge(name, name, wait=True)
    client.interact(name, items=np.array([BEANS, "alder-tea-caddy"]), action="purchase", wait=True)
    assert held(site, name) == {(POT, "view"), (BEANS, "purchase"), ("alder-tea-caddy", "purchase")}

    client.retract(name, BEANS, wait=True)
    assert held(site, name) == {(POT, "view"), ("alder-tea-caddy", "purchase")}


def test_a_change_of_price_shows_in_the_next_answer(site, name):
    dear = {"price": {"$gte": Decimal("999.5")}}
    site.client.describe(name, "Urn", attributes={"price": np.float32(1000), "x": 1}, wait=True)
    assert ids(site.client.recommend(USER, where=dear)) == [name]

    site.client.describe(name, attributes={"price": Decimal("9.5"), "x": None}, wait=True)
    assert ids(site.client.recommend(USER, where=dear)) == []
    assert site.client.item(name).attributes == {"price": 9.5}


def test_columns_of_any_length_are_sent_or_none_is(site, name):
    count = api.MAX_EVENTS + 1
    users = pd.Series([f"{name}-{n}" for n in range(count)])
    times = pd.Series(pd.date_range("2023-11-14", periods=count, freq="s"))
    before = site.client.status().events
    with pytest.raises(InvalidInput, match=rf"weights\[{count - 1}\]"):
        site.client.interact_many(users, [name] * count, [1] * (count - 1) + [-1], times)

    answer = site.client.interact_many(users, [name] * count, np.full(count, 2), times, wait=True)
    assert answer.accepted == site.client.status().events - before == count
    [last] = site.client.history(users.iloc[-1])
    assert (last.item, last.weight, last.timestamp) == (name, 2, times.iloc[-1].timestamp())


def test_the_client_refuses_what_a_worker_would_ignore(site, name):
    with pytest.raises(InvalidInput, match="action"):
        site.client.interact(name, POT, action="buy")
    with pytest.raises(InvalidInput, match="price"):
        site.client.describe(name, attributes={"price": {"net": 3}})
    answer = site.client.send({"type": "item", "item": POT, "in_stock": False})
    assert answer.ignored_fields == ["in_stock"]
