"""The declarations agree with each other, so that a new field cannot be dropped on its way."""

import json

import pytest

from streamrec.events.encoder import encode_events
from streamrec.events.fields import Description
from streamrec.events.schema import RULES, SHAPE_OF, SHAPES, check_event

COLUMNS = {"user", "item", "timestamp"}


def test_every_field_belongs_to_a_type():
    assert {field for shape in SHAPES.values() for field in shape.fields} == set(RULES)


@pytest.mark.parametrize("name", SHAPE_OF)
def test_a_batch_has_a_place_for_every_field(name):
    shape = SHAPE_OF[name]
    assert set(shape.fields) <= {*COLUMNS, shape.value, *Description._fields}
    assert shape.value in (None, *shape.fields)


@pytest.mark.parametrize("name", [name for name, shape in SHAPE_OF.items() if shape.quick])
def test_a_quick_type_fills_exactly_the_columns_of_the_quick_row(name):
    shape = SHAPE_OF[name]
    assert set(shape.fields) - {shape.value} == COLUMNS
    assert all(RULES[field].quick for field in shape.fields)


def test_a_rating_is_written_without_its_type():
    event = check_event(json.loads('{"type": "rate", "user": "a", "item": "b", "rating": 4}'))
    assert encode_events([event])[1] == [b'{"streamrec":1,"user":"a","item":"b","rating":4.0}']
