"""A query is declared once, and means the same in a URL, on a command line and in Python."""

import inspect
import json
import math
from decimal import Decimal
from urllib.parse import quote, quote_plus, urlencode

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from streamrec import Client, InvalidInput, Recommender, api
from streamrec.cli.main import main
from streamrec.cli.queries import NAMES
from streamrec.events.fields import ACTIONS
from streamrec.model.filters import Filters
from streamrec.parameters import QueryDecoder, parameters_of
from streamrec.worker.openapi import openapi_schema

IDS = st.text(st.characters(codec="utf-8"), min_size=1, max_size=8)
IDS |= st.text('a+%&= 20,-["', min_size=1, max_size=8)
CONDITIONS = st.dictionaries(
    IDS, IDS | st.booleans() | st.fixed_dictionaries({"$lt": st.just(2.5)})
)
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "user": IDS,
        "session": IDS,
        "items": st.lists(IDS, min_size=1, max_size=3),
        "exclude": st.lists(IDS, min_size=1, max_size=3),
        "n": st.integers(1, 1000),
        "offset": st.integers(0, 100),
        "where": CONDITIONS,
        "boost": st.lists(
            st.fixed_dictionaries({"where": CONDITIONS, "by": st.just(2)}), max_size=2
        ),
        "pin": st.dictionaries(IDS, st.integers(1, 9), max_size=2),
        "ratings": st.dictionaries(IDS, st.just(4.5), max_size=2),
        "include_seen": st.booleans()
        | st.lists(st.sampled_from([*ACTIONS]), min_size=1, max_size=3),
    },
)


def as_pairs(fields):
    for name, value in fields.items():
        if name in ("where", "boost", "pin", "ratings") or isinstance(value, bool):
            yield name, json.dumps(value)
        else:
            yield from ((name, one) for one in (value if isinstance(value, list) else [value]))


def asked_by(*arguments, **env):
    """The parameters that a command gives its client."""
    asked = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Client, "ask", lambda _, name, **given: asked.append(given))
        done = CliRunner().invoke(main, [*arguments, "--json"], env=env)
    assert done.exit_code == 0, done.output
    return asked[0]


@given(FIELDS, st.sampled_from([quote, quote_plus]))
def test_any_query_survives_its_url(fields, quoting):
    url = urlencode(list(as_pairs(fields)), quote_via=quoting)
    decoded = QueryDecoder(api.RecommendQuery).from_url(f"&{url}&")
    assert decoded == msgspec.convert(fields, api.RecommendQuery)


@given(FIELDS)
def test_any_query_survives_a_command_line(fields):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in as_pairs(fields)]
    asked = asked_by("recommend", *options)
    assert msgspec.convert(asked, api.RecommendQuery) == msgspec.convert(fields, api.RecommendQuery)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("recommend --include-seen ann", {"user": "ann", "include_seen": True}),
        ("recommend ann --include-seen", {"user": "ann", "include_seen": True}),
        ("recommend --include-seen view ann", {"user": "ann", "include_seen": ["view"]}),
        ("recommend --include-seen view,cart", {"include_seen": ["view", "cart"]}),
        ('recommend --include-seen ["view","cart"]', {"include_seen": ["view", "cart"]}),
        ("recommend --rated a 5 --rated b -1", {"ratings": {"a": 5, "b": -1}}),
        ("recommend -n 3 --tag a --tags b", {"n": 3, "tags": ["a", "b"]}),
        ("rank b 007 a --user ann", {"items": ["b", "007", "a"], "user": "ann"}),
        ("together --items a --items b", {"items": ["a", "b"]}),
        ("predict ann 007 --explain", {"user": "ann", "item": "007", "explain": True}),
    ],
)
def test_the_spellings_of_a_command(line, expected):
    assert asked_by(*line.split()) == expected


def test_a_rule_has_a_variable_and_the_items_have_none():
    variables = {"STREAMREC_ITEMS": "movies.csv", "STREAMREC_WHERE": '{"in_stock": true}'}
    assert asked_by("recommend", **variables) == {"where": {"in_stock": True}}


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("similar", "`item`"),
        ("again", "`user` or `session`"),
        ("recommend ann --user bob", "`user`"),
        ("recommend --where {price:3}", "`where`"),
        ("recommend --include-seen=veiw", "include_seen"),
        ("recommend --include-seen veiw,cart", "the actions are: view, cart"),
        ("rank a --where {}", "--where"),
    ],
)
def test_wrong_usage_is_named(line, named):
    done = CliRunner().invoke(main, line.split())
    assert done.exit_code == 2 and named in done.stderr


@pytest.mark.parametrize("name", api.QUERIES)
def test_a_misspelt_parameter_is_answered_with_the_right_ones(name):
    query = api.QUERIES[name].query
    decoder = QueryDecoder(query)
    for read, text in [(decoder.from_url, "limit=3"), (decoder.from_json, b'{"limit": 3}')]:
        with pytest.raises(InvalidInput, match="`limit`; the parameters are: ") as refusal:
            read(text)
        assert all(field in str(refusal.value) for field in query.__struct_fields__)


@pytest.mark.parametrize("number", [math.nan, math.inf, np.float32("nan"), Decimal("NaN")])
def test_the_client_never_sends_a_number_as_null(number):
    with Client() as client, pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "_transport", None)  # so nothing can be sent
        for name, rule in [
            ("where", {"price": number}),
            ("where", {"price": {"$nin": np.array([1, number])}}),
            ("boost", [{"where": {"$not": {"price": number}}, "by": 2}]),
        ]:
            with pytest.raises(InvalidInput, match=name):
                client.recommend(**{name: rule})
        with pytest.raises(InvalidInput, match="weight"):
            client.interact("ann", "mug", number)


def test_the_rules_are_the_models():
    assert set(api.Rules.__struct_fields__) == set(Filters.__annotations__)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("predict", "ratings")])
def test_the_client_and_the_model_take_a_querys_fields_with_its_defaults(name):
    declared = {one.name: one.default for one in parameters_of(api.QUERIES[name].query)}
    for owner in [Client] if name in ("status", "rejections") else [Client, Recommender]:
        taken = dict(inspect.signature(getattr(owner, name)).parameters)
        rules = Filters.__annotations__.keys() if taken.pop("filters", None) else set()
        assert taken.keys() - {"self"} | rules == declared.keys()
        for field, parameter in taken.items():
            assert parameter.default is parameter.empty or parameter.default == declared[field]


def test_the_schema_has_every_parameter_of_every_route():
    paths = openapi_schema()["paths"]
    for method, path, name in api.QUERY_ROUTES:
        operation = paths[path][method.lower()]
        if method == "GET":
            listed = {one["name"] for one in operation["parameters"]}
            assert listed == set(api.QUERIES[name].query.__struct_fields__)
    by_name = {one["name"]: one for one in paths["/v1/latest"]["get"]["parameters"]}
    assert "application/json" in by_name["where"]["content"]
    assert by_name["only"]["schema"]["type"] == "array"
