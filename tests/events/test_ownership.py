"""Whose an unreadable message is."""

import time

import pytest

from streamrec.events.mapping import EventMapping
from streamrec.events.ownership import claim_of


@pytest.mark.parametrize(
    ("message", "users"),
    [
        (b'{"user": 2, "item": 1, "rating": "one"}', ["2"]),
        (b'{"user": "bob", "friend": "long-enough-id"}', ["bob"]),
        (b'{"payload": {"id": 2}, "type": "ping", "user": 1}', ["2"]),
        (b'{"userId": 2, "item": 1, "user_rating": 1, "customer": 1}', ["2"]),
        (b'{"actor": {"user": {"id": "zo\\u00eb"}}, "n": 1}', ["zoë"]),
        (b'{"CustomerID": "a b", "quantity": 1', ["a b"]),
        (b"item=1&user_id=2&rating=1", ["2"]),
        (b"{'user': 'ann', 'item': '1'}", ["ann"]),
        (b'{"who": "ann@example.org", "n": 1}', ["ann@example.org"]),
        (b"\xff1,ann@example.org,5", ["ann@example.org"]),
        (b'{"new_user": 1, "url": "/p?uid=1", "userId": "77"}', ["77"]),
        (b'{"is_user": 1, "customer_id": "77"}', ["77"]),
        (b'{"app_user_id": 77, "item": 1}', ["77"]),
        (b'{"user": null, "email": "ann@example.org"}', ["ann@example.org"]),
        (b'{"browser": 1, "abuser": 1}', []),
    ],
)
def test_the_owner(message, users):
    mapping = EventMapping.parse(["user=payload.id"], ["*=ignore"])
    assert claim_of(message, mapping).users == users


@pytest.mark.parametrize("piece", [b'"', b'\\"', b"user ", b"user=", b'user="', b"a"])
def test_a_huge_message_is_read_once(piece):
    began = time.process_time()
    claim_of(piece * (1_000_000 // len(piece)), EventMapping())
    assert time.process_time() - began < 60  # reading it again from each place would take hours
