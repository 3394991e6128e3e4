"""Sessions, orders, actions and attributes in messages, and the fields that are ignored."""

import json

import numpy as np
import pytest

from streamrec.errors import InvalidInput
from streamrec.events.columns import batch_from_events, events_from_batch
from streamrec.events.decoder import Decoder
from streamrec.events.encoder import encode_batch
from streamrec.events.fields import check_id
from streamrec.events.limits import MAX_ORDER_ITEMS
from streamrec.events.mapping import EventMapping
from streamrec.events.ordering import for_the_log
from streamrec.events.ownership import claim_of
from streamrec.events.parsing import parse_body
from streamrec.events.schema import MOST_IGNORED_NAMES, Event, Ignored
from streamrec.events.studying import among_users

VIEW = {"type": "interact", "user": "ann", "item": "mug"}


def decode(*messages, decoder=None):
    return (decoder or Decoder()).decode([json.dumps(one).encode() for one in messages], np.nan)


def events(*messages, decoder=None):
    decoded = decode(*messages, decoder=decoder)
    assert not decoded.rejections
    return events_from_batch(decoded.batch)


def test_an_action_gives_the_default_weight():
    given = [{"action": name} for name in ("view", "cart", "purchase", "dislike", None)]
    read = events(*(VIEW | one for one in given), VIEW | {"action": "purchase", "weight": 2})
    assert [(event.action, event.weight) for event in read] == [
        ("view", 1),
        ("cart", 3),
        ("purchase", 5),
        ("dislike", 1),
        (None, 1),
        ("purchase", 2),
    ]


@pytest.mark.parametrize("user", [{}, {"user": None}, {"user": ""}])
def test_a_session_stands_in_for_a_missing_user(user):
    read = events({"session": 7, "item": "mug", "rating": 4} | user, VIEW | {"session": "7"})
    assert [(event.user, event.session) for event in read] == [(None, "7"), ("ann", None)]
    assert events_from_batch(batch := batch_from_events(read[:1])) == read[:1]
    assert encode_batch(batch)[0] == [b"7"]


def test_an_order_is_read_whole_or_not_at_all():
    order = {"type": "interact", "user": "ann", "action": "purchase", "timestamp": 5}
    too_many = list(range(MAX_ORDER_ITEMS + 1))
    lists = (["mug", 2, "mug", "pan"], ["tea", None], [], "tea", too_many)
    decoded = decode(VIEW, *(order | {"items": items} for items in lists), VIEW)
    assert decoded.batch.items == ["mug", "mug", "2", "pan", "mug"]
    assert decoded.batch.values.tolist() == [1, 5, 5, 5, 1]
    assert decoded.positions.tolist() == [0, 1, 1, 1, 6]
    assert [one.reason for one in decoded.rejections] == ["invalid_id"] * 3 + ["too_large"]


@pytest.mark.parametrize(
    ("extra", "unusable"),
    [
        ({"action": "click"}, 1),
        ({"action": {"name": "buy"}}, 1),
        ({"action": "click", "timestamp": "5"}, 1),  # not a quick row
        ({"session": {"id": 1}}, 0),
        ({"items": 3}, 0),
        ({"items": ["pan"]}, 0),
        ({"attributes": "red"}, 0),
    ],
)
def test_a_whole_message_is_learned_whatever_its_other_fields_hold(extra, unusable):
    decoder = Decoder()
    [event] = events(VIEW | extra, decoder=decoder)
    assert (event.user, event.item, event.weight, event.action) == ("ann", "mug", 1, None)
    assert decoder.ignored.unusable == unusable


def test_a_bad_attribute_does_not_hold_up_the_others():
    attributes = {"stock": 0, "size": {"eu": 40}, "$or": 1, "on": ["de"], "old": None, "n": 10**30}
    body = [
        {"type": "item", "item": "mug", "attributes": attributes, "in_stock": False},
        {"type": "item", "item": "pan", "title": "Pan", "attributes": [1]},
        VIEW | {"rating": 3, "title": None},
    ]
    read = parse_body(json.dumps(body).encode(), None, 9, ignored := Ignored())
    assert read[0].attributes == {"stock": 0, "on": ("de",), "old": None}
    assert (read[1].title, read[1].attributes) == ("Pan", None)
    assert [*ignored.names] == [
        "attributes.size",
        "attributes.$or",
        "attributes.n",
        "in_stock",
        "attributes",
        "rating",
    ]


@pytest.mark.parametrize("mapping", [None, EventMapping.parse(["user=who.id"])])
def test_each_unknown_field_is_noticed_however_rare(mapping):
    decoder, usual = Decoder(mapping=mapping), VIEW | {"page": "/", "streamrec": 1}
    rare = [VIEW | {"page": 1, "rare": [1]}, VIEW | {"größe": 1}, VIEW | {"who": {"id": 1}}]
    for _ in range(2):
        assert len(events(*[usual] * 50, *rare[: 2 + bool(mapping)], usual, decoder=decoder)) > 52
        assert decoder.ignored_fields() == ["page", "rare", "größe"]


def test_the_names_of_ignored_fields_are_bounded():
    decoder = Decoder()
    odd = [{f"field{n}" + "x" * 500: 1} for n in range(1000)]
    messages = [one | extra for one in (VIEW, {"type": "item", "item": "a"}) for extra in odd]
    assert len(events(*messages, decoder=decoder)) == 2000
    assert len(names := decoder.ignored_fields()) == MOST_IGNORED_NAMES
    assert max(map(len, names)) == 100


SHOP = EventMapping.parse(
    [
        "type=event,user=userId,session=anonymousId,item=properties.sku",
        "Order Completed:items=properties.lines.*.sku,Refund:item=properties.parcels.*.lines.*",
        "Stock:attributes.in_stock=properties.available,Stock:attributes.price=properties.price",
    ],
    ["Viewed=view,Order Completed=purchase,Refund=retract,Login=merge,Stock=item,*=ignore"],
)


def test_a_mapping_falls_back_to_the_session_and_differs_by_type():
    known, lines = {"userId": 7, "anonymousId": "tab"}, [{"sku": "mug"}, {"sku": "pan"}]
    decoder = Decoder(mapping=SHOP)
    assert events(
        {"event": "Viewed", "userId": None, "anonymousId": "tab", "properties": {"sku": "mug"}},
        known | {"event": "Login"},
        known | {"event": "Order Completed", "properties": {"sku": "first", "lines": lines}},
        known | {"event": "Refund", "properties": {"parcels": [{"lines": ["pan"]}]}},
        {"event": "Stock", "properties": {"sku": "mug", "available": False}},
        known | {"event": "Scrolled"},
        decoder=decoder,
    ) == [
        Event("interact", item="mug", weight=1, session="tab", action="view"),
        Event("merge", "7", session="tab"),
        Event("interact", "7", "mug", weight=5, action="purchase"),
        Event("interact", "7", "pan", weight=5, action="purchase"),
        Event("retract", "7", "pan"),
        Event("item", item="mug", attributes={"in_stock": False}),
    ]
    broken = known | {"event": "Order Completed", "properties": {"lines": [*lines, {}]}}
    assert "items[2]" in decode(broken, decoder=decoder).rejections[0].detail


@pytest.mark.parametrize("field", ["order:type=kind", "attributes.$x=a", "order:sku=a"])
def test_bad_fields_are_refused(field):
    with pytest.raises(InvalidInput):
        EventMapping.parse([field])


@pytest.mark.parametrize(
    "message", [b'{"anonymousId": 7, "event": "Scrolled"}', b"item=1&session_id=7"]
)
def test_an_unread_message_may_be_a_sessions(message):
    assert "7" in claim_of(message, SHOP).sessions


def test_in_a_study_a_session_is_a_user_until_it_is_merged():
    tab = VIEW | {"user": None, "session": "ann"}
    merge = {"type": "merge", "session": "ann", "user": "bob"}
    users = among_users(decode(VIEW, tab, tab | {"action": "dislike"}, tab, merge, tab).batch).users
    assert users == ["ann", check_id(users[1]), users[1], "bob"] and users[1] not in ("ann", "bob")


def test_a_sessions_events_are_dated_before_its_users_erasure_in_the_same_request():
    view = Event("interact", item="mug", weight=1, session="tab")
    batch = batch_from_events(
        [view, Event("merge", "ann", session="tab"), Event("erase_user", "ann")]
    )
    viewed, merged, erased = for_the_log(batch).timestamps
    assert viewed == merged < erased
