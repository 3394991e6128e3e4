import polars as pl
import pytest

from streamrec.errors import InvalidInput
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.items import read_items

EXPECTED = {"007": ("Émile, the Spy", ("Crime", "Drama"), None), "8": ('"Q" 12', (), None)}
SAME = {
    "csv": 'movieId,title,genres\n007,"Émile, the Spy",Crime|Drama\n'
    '8,"""Q"" 12",(no genres listed)',
    "double colons": '007::Émile, the Spy::Crime|Drama\n8::"Q" 12::\n',
    "unquoted tabs": 'Name\tCategory\tID\nÉmile, the Spy\tCrime, Drama\t007\n"Q" 12\t\t8\n',
    "pandas lists": "id;title;tags\n007;Émile, the Spy;['Crime', 'Drama']\n8;\"Q\" 12;[]\n",
    "two tag columns": 'sku;name;category;tags\n007;Émile, the Spy;Crime;Drama\n8;"Q" 12;;\n',
    "a row a tag": 'item;title;tag\n007;Émile, the Spy;Crime\n8;"Q" 12;\n007;;Drama\n007;;Crime\n',
    "JSON Lines": '{"item":"007","title":"Émile, the Spy","genres":[{"name":"Crime"},"Drama"]}\n'
    '{"item":8,"title":"\\"Q\\" 12"}\n',
}


@pytest.fixture
def read(tmp_path):
    def read(content, **choices):
        path = tmp_path / "items"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        batch = read_items(path, FileChoices(**choices), print)
        return {batch.items[at]: said[:3] for at, said in batch.descriptions.items()}

    return read


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_items(read, form):
    assert read(SAME[form]) == EXPECTED


def test_parquet_with_lists_and_flags(read, tmp_path):
    frame = pl.DataFrame({"id": [1, 2], "tags": [["a|b"], None], "hidden": [True, False]})
    frame.write_parquet(tmp_path / "p")
    assert read((tmp_path / "p").read_bytes()) == {
        "1": (None, ("a|b",), True),
        "2": (None, (), False),
    }


@pytest.fixture
def attributes(tmp_path):
    def attributes(content, **choices):
        (path := tmp_path / "items").write_text(content)
        batch = read_items(path, FileChoices(**choices), print)
        return [said.attributes for said in batch.descriptions.values()]

    return attributes


def test_other_columns_are_attributes_of_the_type_that_their_values_show(attributes):
    text = (
        ";sku;name;price;stock;In stock;regions;sizes;zip;brand\n"
        "0;a;Mug;1.209,50 €;3;Yes;de|fr;['S', 'M'];01067;Acme\n"
        "1;b;Pan;9,99 €;n/a;no;de;[];80331;007\n"
    )
    names = ("price", "stock", "In stock", "regions", "sizes", "zip", "brand")
    assert attributes(text) == [
        dict(zip(names, (1209.5, 3, True, ("de", "fr"), ("S", "M"), "01067", "Acme"), strict=True)),
        dict(zip(names, (9.99, None, False, ("de",), (), "80331", "007"), strict=True)),
    ]
    assert attributes(text, item_columns="attributes=-") == [None, None]


@pytest.mark.parametrize(
    "content",
    [
        'item,attributes\na,"{""zip"": ""12"", ""on"": true, ""odd"": {""a"": 1}}"\n',
        '{"type": "item", "item": "a", "attributes": {"zip": "12", "on": true, "odd": {"a": 1}}}',
    ],
)
def test_attributes_as_an_object_keep_their_types(attributes, content):
    assert attributes(content) == [{"zip": "12", "on": True}]


def test_one_word_does_not_turn_a_column_of_numbers_into_text(attributes):
    prices = [row["price"] for row in attributes("sku,price\na,2\nb,on request\nc,3.5\n")]
    assert prices == [2, "on request", 3.5]


def test_a_feed_of_stock_needs_no_titles_and_its_rows_add_up(attributes):
    assert attributes("sku,stock,price\na,0,\na,,2.5\n") == [{"stock": 0, "price": 2.5}]


def test_free_form_attributes_do_not_count_as_columns(read):
    line = '{"id": %d, "title": "Lamp", "details": {"feature %d": 1}}\n'
    assert len(read("".join(line % (n, n) for n in range(2_500)))) == 2_500


def test_columns_that_need_the_option(read):
    wide = "1|Toy Boat|1995|Comedy\n2|Heat Wave|1996|Crime\n"
    with pytest.raises(InvalidInput, match="--item-columns"):
        read(wide)
    assert read(wide, item_columns="item,title,-,tags")["2"] == ("Heat Wave", ("Crime",), None)
    with pytest.raises(InvalidInput, match="--item-columns"):
        read("Toy Boat,1\nHeat Wave,2\n")


def test_bad_rows_are_listed(read):
    text = f"id,title,hidden\n1,Toy Boat,no\n2,Heat, The,no\n,Lost,\n4,{'x' * 2000},\n5,Ok,maybe\n"
    with pytest.raises(InvalidInput, match=r"(?s)line 3: .*line 4: .*line 5: .*line 6: hidden"):
        read(text)
    assert read(text, skip_bad_rows=True) == {"1": ("Toy Boat", None, False)}


def test_the_public_catalogues(shared_data, read):
    assert len(read((shared_data / "ml-latest-small/movies.csv").read_bytes())) == 9_742
    films = read((shared_data / "movietweetings-100k/movies.dat").read_bytes())
    assert (len(films), films["0004936"][1]) == (10_506, ("Comedy", "Short"))


def test_attributes_past_a_limit_are_named(attributes, capsys):
    first = ",".join(f'"a{n}": 1' for n in range(200))
    second = ",".join(f'"b{n}": 1' for n in range(57))
    rows = [f'{{"item": "a", "$x": 1, "attributes": {{{some}}}}}' for some in (first, second)]
    assert len(attributes("\n".join(rows))[0]) == 256
    assert "limits of attributes, of '$x', 'b56'." in capsys.readouterr().out
