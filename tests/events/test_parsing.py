"""JSON from outside is measured quickly, before anything is built from it."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamrec.events.limits import MAX_CONTAINERS, MAX_NESTING
from streamrec.events.parsing import is_too_deep, parse_body
from streamrec.events.reasons import InvalidEvent, Reason

TEXTS = st.text('[]{}"\\,é\x01ÿ', max_size=6)
VALUES = st.recursive(
    TEXTS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3)
)
EVENT = b'{"user": "ann", "item": "mug", "rating": 4, "extra": %s}'


def depth_of(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


def filled(part, opening=b"[", closing=b"0]"):
    return opening + part * (8_000_000 // len(part)) + closing


@given(VALUES, st.booleans(), st.integers(-1, 1))
def test_depth_counts_no_bracket_in_a_string(value, as_ascii, excess):
    around = MAX_NESTING - depth_of(value) + excess
    text = "[" * around + json.dumps(value, ensure_ascii=as_ascii) + "]" * around
    assert is_too_deep(text.encode()) == (excess > 0)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda: filled(b"[],"), Reason.TOO_LARGE),
        (lambda: filled(b"{},"), Reason.TOO_LARGE),
        (lambda: filled(b"0,"), Reason.TOO_LARGE),
        (lambda: filled(b'"[",'), Reason.TOO_LARGE),
        (lambda: EVENT % filled(b"[[]],"), Reason.TOO_LARGE),
        (lambda: filled(b"]", b"", b"[" * 300), Reason.INVALID_JSON),
    ],
    ids=["arrays", "objects", "numbers", "quoted", "within an event", "closers"],
)
def test_megabytes_of_small_parts_are_refused_quickly(body, reason):
    text, began = body(), time.thread_time()
    with pytest.raises(InvalidEvent) as refusal:
        parse_body(text, None, 10_000)
    assert refusal.value.reason is reason
    assert time.thread_time() - began < 1


def test_the_limit_on_arrays_and_objects_is_where_it_is_stated():
    def body(containers):
        return EVENT % (b"[" + b"[]," * (containers - 2) + b'"[{"]')

    assert len(parse_body(body(MAX_CONTAINERS), None, 1)) == 1
    with pytest.raises(InvalidEvent, match=f"{MAX_CONTAINERS:,} arrays and objects"):
        parse_body(body(MAX_CONTAINERS + 1), None, 1)
