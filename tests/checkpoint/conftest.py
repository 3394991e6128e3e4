import pytest

from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.settings import StoreSettings


@pytest.fixture(params=["redis", "sqlite"])
def store_settings(request, tmp_path, name):
    url = request.getfixturevalue("redis_url") if request.param == "redis" else None
    return StoreSettings(url, tmp_path, name)


@pytest.fixture
def store(store_settings):
    with open_store(store_settings) as opened:
        yield opened
        opened.acquire("cleaner", 60, seize=True)
        opened.drop_parts("cleaner", opened.part_names())
