"""Order lines, kinds of rows, guests, and the learner's mapping on files."""

import json

import polars as pl
import pytest

from streamrec.errors import InvalidInput
from streamrec.events.batch import Kind
from streamrec.events.columns import batch_from_events, events_from_batch
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.ratings import read_events
from streamrec.events.mapping import EventMapping
from streamrec.events.schema import Event

ORDERS = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,mug,BLUE  MUG,80000,2024-01-01 10:00,£2.10,7.0
1,pan,RED PAN,1,2024-01-01 10:00,£9.00,7.0
2,mug,BLUE MUG,1,2024-01-02 10:00,£2.50,
3,mug,damaged,-4,2024-01-03 10:00,0,
C4,mug,BLUE MUG,-80000,2024-01-04 10:00,£2.10,7.0
5,mug,BLUE MUG,2,2024-01-05 10:00,£2.50,8.0
6,mug,wrong box,1,2024-01-06 10:00,£4.99,NA
7,pan,RED PAN,0,2024-01-07 10:00,£1.00,8.0
"""


@pytest.fixture
def read(tmp_path):
    def read(content, fields=(), types=(), catalogue=None, **choices):
        path = tmp_path / "events"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        choices = FileChoices(mapping=EventMapping.parse(fields, types), **choices)
        return events_from_batch(read_events(path, choices, None, print, catalogue))

    return read


def brief(events):
    return [(e.action or e.type, e.user, e.session, e.item, e.rating or e.weight) for e in events]


def test_order_lines_give_titles_prices_guests_and_returns(read):
    events = read(ORDERS)
    assert {event.item: (event.title, event.attributes) for event in events[:2]} == {
        "mug": ("BLUE MUG", {"price": 2.5}),
        "pan": ("RED PAN", {"price": 9.0}),
    }
    assert brief(events[2:]) == [
        ("purchase", "7", None, "mug", 5),
        ("purchase", "7", None, "pan", 5),
        ("purchase", None, "2", "mug", 5),
        ("retract", "7", None, "mug", None),
        ("purchase", "8", None, "mug", 5),
        ("purchase", None, "6", "mug", 5),
    ]


def test_items_are_described_in_the_order_of_their_first_sale(read):
    lines = "".join(f"{n},7,{item},{item},1,2\n" for n, item in enumerate(["old", "new", "old"]))
    for text in (lines, lines + "3,7,new,new,1,2\n"):
        events = read("InvoiceNo,CustomerID,StockCode,Description,Quantity,UnitPrice\n" + text)
        assert [event.item for event in events if event.type == "item"] == ["old", "new"]


def test_an_item_file_or_an_option_overrules_the_order_lines(read):
    own = Event("item", item="mug", title="Mug, blue")
    assert read(ORDERS, catalogue=batch_from_events([own]))[2] == own
    assert "item" not in {event.type for event in read(ORDERS, columns="title=-,price=-")}
    assert read("user,item,qty\na,b,7\n", columns="weight=qty")[0].weight == 7


def test_a_ratings_file_with_a_price_and_an_order_holds_only_ratings(read):
    text = "user,item,rating,order id,price,title,type\na,b,4,1,0,B,purchase\n"
    assert brief(read(text)) == [("rate", "a", None, "b", 4)]


def test_rows_with_no_user_are_their_sessions(read):
    text = "session_id;user_id;item_id\n1;700;a\n2;NA;b\n3;;c\n;NA;d\n"
    assert [row[1:3] for row in brief(read(text, interactions=True))] == [
        ("700", None),
        (None, "2"),
        (None, "3"),
        ("NA", None),
    ]
    only = "session,item\n1,a\n"
    assert read(only, interactions=True)[0].user == "1"
    assert read(only, interactions=True, columns="session=session")[0].session == "1"


KINDS = """visitorid,event,itemid,event_value
1,view,a,
1,AddToCart,a,
1,transaction,a,
1,rate,a,4
1,refund,a,
1,wishlist,b,
"""


def test_each_kind_of_row_is_what_it_is_and_an_unknown_one_is_refused_by_name(read):
    with pytest.raises(InvalidInput, match=r"line 7: 'wishlist'.*--event-type 'wishlist=view'"):
        read(KINDS)
    assert [(row[0], row[4]) for row in brief(read(KINDS, types=["wishlist=interact:2"]))] == [
        *[
            ("view", 1),
            ("cart", 3),
            ("purchase", 5),
            ("rate", 4),
            ("retract", None),
            ("interact", 2),
        ]
    ]
    assert [row[0] for row in brief(read(KINDS, types=["view=cart,*=ignore"]))] == ["cart", "rate"]


def test_a_table_of_stored_events_is_read_back(read):
    text = (
        "type,user,session,item,rating,weight,action,timestamp\n"
        "interact,,tab,'=1+1,,2.5,cart,1700000000\n"
        "interact,ann,,''@b,,1,,1700000001\n"
        "rate,ann,,'c,-1,,,1700000002\n"
        "retract,ann,,d,,,,1700000003\n"
        "merge,ann,tab,,,,,1700000004\n"
        "erase_user,bob,,,,,,1700000005\n"
        "erase_user,,tab,,,,,1700000006\n"
    )
    assert brief(read(text)) == [
        ("cart", None, "tab", "=1+1", 2.5),
        ("interact", "ann", None, "'@b", 1),
        ("rate", "ann", None, "'c", -1),
        ("retract", "ann", None, "d", None),
        ("merge", "ann", "tab", None, None),
        ("erase_user", "bob", None, None, None),
        ("erase_user", None, "tab", None, None),
    ]


def test_the_learners_mapping_reads_json_parquet_and_plain_columns(read, tmp_path):
    orders = [
        {"who": {"id": 7}, "tab": "x", "lines": [{"sku": "a"}, {"sku": "b"}], "at": 1700000001},
        {"who": {"id": None}, "tab": "y", "lines": [{"sku": "c"}], "at": 1700000000},
    ]
    pl.DataFrame(orders).write_parquet(tmp_path / "orders")
    fields = ["user=who.id,session=tab,timestamp=at"]
    expected = [("purchase", None, "y", "c", 5), *[("purchase", "7", None, i, 5) for i in "ab"]]
    for content, item in [
        ("\n".join(map(json.dumps, orders)), "items=lines.*.sku"),
        ((tmp_path / "orders").read_bytes(), "item=lines.*.sku"),
        ("who.id,tab,ware,at\n7,x,a,15/01/2024\n7,x,b,15/01/2024\n,y,c,14/01/2024\n", "item=ware"),
    ]:
        assert brief(read(content, [*fields, item], ["*=purchase"])) == expected


def test_a_real_shops_file(shared_data):
    batch = read_events(shared_data / "online-retail/orders.csv.gz", FileChoices(), None, print)
    counts = [int((batch.kinds == kind).sum()) for kind in (Kind.ITEM, Kind.INTERACT, Kind.RETRACT)]
    assert counts == [3_922, 530_144, 9_288]
    said = batch.descriptions[batch.items.index("85123A")]
    assert (said.title, said.attributes) == ("WHITE HANGING HEART T-LIGHT HOLDER", {"price": 2.95})


def test_an_apostrophe_is_part_of_an_id_in_any_file_but_our_own(read):
    events = read("user,item,rating\n'-1,'@home,4\n-1,'=x,3\n")
    assert [(event.user, event.item) for event in events] == [("'-1", "'@home"), ("-1", "'=x")]


def test_a_quantity_is_the_weight_of_an_interaction_that_has_no_action(read):
    typed = "user,item,qty,type\na,b,7,interact\na,c,7,purchase\n"
    assert [event.weight for event in read(typed)] == [7, 5]
    for columns, weight in [(None, 7), ("user,item,quantity", 7), ("weight=-", 1)]:
        events = read("user,item,qty\na,b,7\n", interactions=True, columns=columns)
        assert brief(events) == [("interact", "a", None, "b", weight)]
    assert brief(read(ORDERS, interactions=True)[2:6]) == [
        ("interact", "7", None, "mug", 80000),
        ("interact", "7", None, "pan", 1),
        ("interact", None, "2", "mug", 1),
        ("retract", "7", None, "mug", None),
    ]


@pytest.mark.parametrize(
    ("text", "interactions"),
    [
        ("user,item,type,action\na,b,interact,listen\na,c,interact,buy\n", False),
        ("user,item,action\na,b,listen\na,c,buy\n", True),
        ("user,item,event\na,b,listen\na,c,buy\n", True),
    ],
)
def test_an_interaction_needs_no_known_word_and_each_guess_is_told(
    read, capsys, text, interactions
):
    assert [row[0] for row in brief(read(text, interactions=interactions))] == [
        "interact",
        "purchase",
    ]
    remarks = capsys.readouterr().out
    assert "'buy' as purchase" in remarks and "'listen' are interactions" in remarks


def test_an_action_column_does_not_change_a_file_of_ratings(read):
    events = read("user,item,rating,action\na,b,4,rate\na,c,5,edit\n")
    assert [event.rating for event in events] == [4, 5]


@pytest.mark.parametrize("column", ["event", "action"])
def test_a_shops_remove_item_does_not_remove_the_item_unasked(read, column):
    rows = "a,b,view\na,b,remove_item\n"
    with pytest.raises(InvalidInput, match="'remove_item' is no type"):
        read(f"user,item,{column}\n{rows}")
    assert read(f"user,item,{column}\n{rows}", types=["remove_item=retract"])[1].type == "retract"
    assert read(f"user,item,type\n{rows}")[1].type == "remove_item"


def test_messages_with_only_sessions_say_how_to_make_them_users(read, capsys):
    text = '{"session": "s", "item": "a", "rating": 4}'
    assert read(text)[0].session == "s" and "--columns user=session" in capsys.readouterr().out
    assert read(text, columns="user=session")[0].user == "s"
