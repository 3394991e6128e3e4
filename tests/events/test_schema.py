"""The declarations agree with each other, so that a new field cannot be dropped on its way."""

import json

import pytest

from streamrec.events.encoder import encode_events
from streamrec.events.fields import Description
from streamrec.events.schema import CODE_OF, RULES, SHAPE_OF, SHAPES, check_event
from streamrec.model.storage.records import ACTION_BITS, UNNAMED

COLUMNS = {"user", "session", "item", "timestamp", "action"}


def test_every_field_belongs_to_a_type():
    fields = [(*shape.fields, *shape.stand_ins.values()) for shape in SHAPES.values()]
    assert set().union(*fields) == set(RULES)


@pytest.mark.parametrize("name", SHAPE_OF)
def test_a_batch_has_a_place_for_every_field(name):
    shape = SHAPE_OF[name]
    assert set(shape.fields) <= {*COLUMNS, shape.value, *Description._fields}
    assert shape.value in (None, *shape.fields)


def test_an_actions_bit_follows_from_its_code():
    assert {action: 1 << code for action, code in CODE_OF.items()} == {None: UNNAMED} | ACTION_BITS


def test_a_rating_is_written_without_its_type():
    event = check_event(json.loads('{"type": "rate", "user": "a", "item": "b", "rating": 4}'))
    assert encode_events([event])[1] == [b'{"streamrec":1,"user":"a","item":"b","rating":4.0}']
