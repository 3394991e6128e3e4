import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamrec.errors import InvalidInput
from streamrec.events.batch import Kind
from streamrec.events.columns import batch_from_events
from streamrec.events.decoder import Decoder
from streamrec.events.encoder import PURGE, encode_batch, encode_events
from streamrec.events.fields import ACTIONS
from streamrec.events.mapping import EventMapping
from streamrec.events.parsing import parse_body
from streamrec.events.reasons import InvalidEvent, Reason
from streamrec.events.schema import EVENT_TYPES, FIELDS, Event

NOW = 1_700_000_000.0


def message(**fields):
    return json.dumps({"user": "secret-ann", "item": "alien", "rating": 4} | fields).encode()


def nested(depth):
    return message()[:-1] + b',"extra":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def decode(values, **settings):
    return Decoder(**settings).decode(values, np.full(len(values), NOW))


def rows(batch):
    columns = batch.kinds.tolist(), batch.users, batch.items, batch.values, batch.timestamps
    return list(zip(*columns, strict=True))


BAD = [
    (None, "tombstone"),
    (b"", "invalid_json"),
    (message()[:-3], "invalid_json"),
    (message() + b"\n" + message(), "invalid_json"),
    (message(rating=math.nan), "invalid_json"),
    (message(user="\ud800"), "invalid_json"),
    (message().replace(b"ann", b"\xff"), "invalid_utf8"),
    (message()[:-1] + b',"note":"\xff"}', "invalid_utf8"),
    (b"[" * 100_000, "too_deep"),
    (nested(257), "too_deep"),
    (message(note="x" * 2**20), "too_large"),
    (b"\0\0\0\0\x07\x06ann", "schema_registry"),
    (b"\0\0\0\0\x07" + message(), "schema_registry"),
    (b"[" + message() + b"]", "not_an_object"),
    (b"null", "not_an_object"),
    (message(type="click"), "unknown_type"),
    (message(type=["rate"]), "unknown_type"),
    (b"{}", "missing_field"),
    (message(rating=None), "missing_field"),
    (b'{"user":"a","item":"b"}', "missing_field"),
    (b'{"type":"erase_user"}', "missing_field"),
    (message(user=""), "invalid_id"),
    (message(user=True), "invalid_id"),
    (message(item="x" * 257), "invalid_id"),
    (message(item="a\0b"), "invalid_id"),
    (message(user={"id": "secret-ann"}), "invalid_id"),
    (message(rating=1e39), "invalid_rating"),
    (message(rating=True), "invalid_rating"),
    (message(rating="NaN"), "invalid_rating"),
    (message(rating=6), "out_of_scale"),
    (message(type="interact", weight=0), "invalid_weight"),
    (message(type="interact", weight=1e39), "invalid_weight"),
    (message(timestamp=1e39), "invalid_timestamp"),
    (message(timestamp=-5), "invalid_timestamp"),
    (message(timestamp="1900-01-01T00:00:00Z"), "invalid_timestamp"),
    (message(timestamp=False), "invalid_timestamp"),
    (message(type="item", tags=[["a"]]), "invalid_description"),
    (message(type="item", hidden="yes"), "invalid_description"),
]


@pytest.mark.parametrize(("value", "reason"), BAD, ids=[reason for _, reason in BAD])
def test_a_bad_message_is_rejected_with_its_reason_and_the_next_is_kept(value, reason):
    decoded = decode([message(rating=1), value, message(rating=5)], scale=(1, 5))
    [rejection] = decoded.rejections
    assert (rejection.position, rejection.reason) == (1, reason)
    assert "secret" not in rejection.detail
    assert decoded.batch.values.tolist() == [1, 5]
    assert decoded.positions.tolist() == [0, 2]


def test_every_reason_has_a_case():
    assert {reason for _, reason in BAD} == set(Reason)


def test_messages_within_the_limits_are_read():
    values = [
        nested(256),
        message(note="[" * 5000),
        b"\xef\xbb\xbf" + message(),
        message(type=None),
    ]
    assert rows(decode(values).batch) == [(Kind.RATE, "secret-ann", "alien", 4, NOW)] * 4


def test_timestamps_default_to_the_logs_time_and_are_capped_at_it():
    given = [None, 5, NOW * 1000 - 1000, "2001-09-09T01:46:40Z", NOW + 1, "9999-01-01T00:00:00Z"]
    batch = decode([message(timestamp=time) for time in given]).batch
    assert batch.timestamps.tolist() == [NOW, 5, NOW - 1, 1e9, NOW, NOW]


def test_every_type_survives_encoding_and_is_keyed_by_its_owner():
    events = [
        Event("rate", "ann", "042", rating=0.0, timestamp=5.25),
        Event("unrate", "ann", "alien", timestamp=6.0),
        Event("interact", "zoë", "alien", weight=5.0, timestamp=7.0, action="cart"),
        Event("item", item="alien", title='"Alien"', tags=(), hidden=False),
        Event("erase_user", "ann", timestamp=8.0),
        Event("remove_item", item="alien", timestamp=9.0),
        Event("purge"),
        Event("retract", item="alien", session="tab", timestamp=10.0),
        Event("merge", "ann", session="tab", timestamp=11.0),
    ]
    keys, values = encode_events(events)
    assert b" ".join(keys).decode() == "ann ann zoë alien ann alien purge tab ann"
    batch = decode(values).batch
    assert batch.kinds.tolist() == list(Kind)
    assert batch.timestamps.tolist() == [5.25, 6, 7, NOW, 8, 9, NOW, 10, 11]
    assert batch.descriptions == {3: ('"Alien"', (), False, None)}
    batch.timestamps[[3, 6]] = np.nan
    assert encode_batch(batch) == (keys, values)
    assert encode_batch(batch_from_events(events[:1])) == (keys[:1], values[:1])


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=2,
)
ISO = st.datetimes().map(lambda moment: moment.isoformat() + "+01:30")
USUAL = st.fixed_dictionaries(
    {"rating": st.floats(-1, 6)},
    optional={
        "session": st.text(max_size=3) | st.integers(),
        "items": st.lists(st.text(max_size=1), max_size=3),
        "action": st.sampled_from([*ACTIONS, "click"]),
        "other": st.just(1),
        "type": st.sampled_from(EVENT_TYPES),
        "timestamp": st.floats(-1, 1e21) | ISO,
        "weight": st.floats(-1, 5),
    },
)
OBJECTS = st.builds(
    lambda ids, usual, odd: json.dumps(ids | usual | odd).encode(),
    st.fixed_dictionaries(
        {
            "user": st.text(max_size=3) | st.integers() | st.none(),
            "item": st.sampled_from(["a", "b", None]),
        }
    ),
    USUAL,
    st.dictionaries(st.sampled_from(FIELDS), ANYTHING, max_size=1),
)
DAMAGED = st.builds(
    lambda value, at, noise: value[:at] + noise + value[at + 1 :],
    OBJECTS,
    st.integers(0, 60),
    st.binary(max_size=2),
)


def assert_agrees_with_the_slow_way(values):
    for mapping in (None, EventMapping.parse(["user=item"], ["item=interact:2", "unrate=ignore"])):
        assert_agrees_under(values, mapping)


def assert_agrees_under(values, mapping):
    decoder = Decoder((1, 5), mapping)
    events, rejected = [], []
    for position, value in enumerate(values):
        try:
            events.append(decoder.decode_one(value))
        except InvalidEvent:
            rejected.append(position)
    expected = batch_from_events(list(filter(None, events)))
    np.fmin(expected.timestamps, NOW, out=expected.timestamps)
    decoded = decode(values, scale=(1, 5), mapping=mapping)
    assert decoded.ignored == events.count(None)
    assert [rejection.position for rejection in decoded.rejections] == rejected
    assert rows(decoded.batch) == rows(expected)
    assert decoded.batch.descriptions == expected.descriptions
    assert decoded.batch.actions.tolist() == expected.actions.tolist()
    assert np.isfinite([decoded.batch.values, decoded.batch.timestamps]).all()


@settings(max_examples=150)
@given(st.lists(OBJECTS | DAMAGED | st.binary(max_size=9) | st.none(), max_size=6))
def test_fuzzed_messages_are_read_alike_in_a_batch_and_alone(values):
    assert_agrees_with_the_slow_way(values)


@pytest.mark.parametrize("count", [20_000, pytest.param(2_000_000, marks=pytest.mark.soak)])
def test_messages_with_flipped_bytes(count):
    random = np.random.default_rng(0)
    seeds = [message(timestamp="2020-02-03T04:05:06.5+01:00"), message(timestamp=1.5e12, user=7)]
    seeds += [message(type="interact", weight=2.5, x=[1.5, "é"]), message(type="item", tags=["a"])]
    values = []
    for seed, at, byte in random.integers(0, (4, 1000, 256), (count, 3)).tolist():
        damaged = bytearray(seeds[seed])
        damaged[at % len(damaged)] = byte
        values.append(bytes(damaged))
    assert_agrees_with_the_slow_way(values)


SHOP = EventMapping.parse(
    ["user=payload.userId, item=payload.lines.0.sku", "rating=payload.stars", "type=event"],
    ["review=rate", "purchase=interact:5", "like=rate:5", "account_deleted=erase_user", "*=ignore"],
)


def shop_message(event, **payload):
    payload = {"userId": 7, "lines": [{"sku": "A-1"}]} | payload
    return json.dumps({"event": event, "payload": payload, "timestamp": 9}).encode()


def test_a_shops_own_names_and_types():
    values = [
        shop_message("review", stars="3"),
        shop_message("page_view"),
        shop_message("purchase"),
        shop_message("like"),
        shop_message("account_deleted"),
        shop_message("review", stars=3, lines=[]),
        b'{"event":"heartbeat"}',
    ]
    decoded = decode(values, mapping=SHOP)
    assert rows(decoded.batch) == [
        (Kind.RATE, "7", "A-1", 3, 9),
        (Kind.INTERACT, "7", "A-1", 5, 9),
        (Kind.RATE, "7", "A-1", 5, 9),
        (Kind.ERASE_USER, "7", "", 0, 9),
    ]
    assert decoded.ignored == 2
    assert decoded.rejections == [(5, "missing_field", "item is missing")]


def test_ignoring_all_others_covers_a_shops_types_that_are_spelled_like_ours():
    decoded = decode([shop_message("remove_item"), shop_message("item")], mapping=SHOP)
    assert (len(decoded.batch), decoded.ignored) == (0, 2)


@pytest.mark.parametrize(
    "mapping",
    [SHOP, EventMapping.parse(["user=user.id"]), EventMapping.parse([], ["*=interact"])],
)
def test_standard_messages_are_still_read_under_a_mapping(mapping):
    values = [message(), message(type="erase_user"), *PURGE[1]]
    assert rows(decode(values, mapping=mapping).batch) == rows(decode(values).batch)


@pytest.mark.parametrize(
    ("fields", "types"),
    [
        (["user=item", "item=user"], []),
        (["user=userId", "item=item"], ["*=ignore"]),
        ([], ["item=ignore", "interact=interact:9", "purge=ignore", "*=interact"]),
    ],
)
def test_no_mapping_changes_what_we_write_ourselves(fields, types):
    decoder = Decoder(mapping=EventMapping.parse(fields, types))
    events = [
        Event("rate", "ann", "alien", rating=4.0),
        Event("interact", "ann", "alien", weight=2.0),
        Event("item", item="alien", hidden=True),
        Event("purge"),
    ]
    assert list(map(decoder.decode_one, encode_events(events)[1])) == events
    assert decoder.decode_one(encode_batch(batch_from_events(events[:1]))[1][0]) == events[0]


def test_an_unmapped_type_is_rejected_unless_others_are_ignored():
    decoded = decode([message(type="click")], mapping=EventMapping.parse([], ["view=interact"]))
    assert [rejection.reason for rejection in decoded.rejections] == ["unknown_type"]


@settings(max_examples=50)
@given(
    OBJECTS | ANYTHING.map(lambda value: json.dumps({"payload": value, "event": value}).encode())
)
def test_fuzzed_messages_under_a_mapping_are_each_accounted_for(value):
    decoded = decode([value], mapping=SHOP)
    assert len(set(decoded.positions)) + len(decoded.rejections) + decoded.ignored == 1


@pytest.mark.parametrize(
    ("fields", "types"),
    [(["user"], []), (["usr=a"], []), ([], ["a=buy"]), ([], ["a=interact:0"]), ([], ["a=item:1"])],
)
def test_bad_mappings_are_refused(fields, types):
    with pytest.raises(InvalidInput):
        EventMapping.parse(fields, types)


def test_an_http_body_is_one_event_or_a_list_and_all_or_none():
    event = Event("rate", "secret-ann", "alien", rating=4.0)
    assert parse_body(message(), None, 2) == [event]
    assert parse_body(b"[%s,%s]" % (message(), message()), None, 2) == [event, event]
    for body, most, complaint in [
        (b"[%s,%s]" % (message(), message(rating=9)), 2, "position 1: rating 9 is outside"),
        (b"[%s,%s]" % (message(), message()), 1, "may hold 1 events"),
        (PURGE[1][0], 1, "type must be one of"),
        (b"[" * 10**5, 1, "nested"),
    ]:
        with pytest.raises(InvalidEvent, match=complaint):
            parse_body(body, (1, 5), most)
