"""Running workers, and the small catalogue that they are given."""

import random
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from streamrec import Client
from tests.services.fixtures import unique_name
from tests.services.processes import Streamrec, free_port

FULL_KEY, READ_KEY = "full-3f9a1c", "read-77be02"
GENRES = ("space", "love")


def seed_events():
    """Two genres of 30 films, and 300 users who each like one and try a little of the other."""
    draw = random.Random(0)
    events = [
        {
            "type": "item",
            "item": f"{genre}{n}",
            "title": f"{genre.title()} story {n}",
            "tags": [genre],
        }
        for genre in GENRES
        for n in range(30)
    ]
    ratings = []
    for user in range(300):
        liked, other = GENRES if user % 2 else GENRES[::-1]
        ratings += [(user, f"{liked}{n}", draw.choice((4, 5))) for n in draw.sample(range(30), 14)]
        ratings += [(user, f"{other}{n}", draw.choice((1, 2))) for n in draw.sample(range(30), 4)]
    draw.shuffle(ratings)
    return events + [
        {"user": f"u{user}", "item": item, "rating": rating, "timestamp": 1_700_000_000 + at}
        for at, (user, item, rating) in enumerate(ratings)
    ]


@contextmanager
def own_site(folder, redis_url, events):
    """With a model of its own in Redis, for tests that change it."""
    with Streamrec(folder) as commands:
        model = unique_name()
        site = Site.start(commands, "up", "--redis", redis_url, "--model", model)
        site.model = model
        site.client.send(events, wait=True)
        yield site


class Site:
    def __init__(self, process, port, key=None):
        self.process, self.port = process, port
        self.url = f"http://127.0.0.1:{port}"
        self.client = Client(self.url, key, timeout=120)
        headers = {"authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    @classmethod
    def start(cls, commands, *arguments, key=None, probe="/readyz", wait_timeout=100):
        port = free_port()
        process = commands.start(*arguments, "--port", port, "--wait-timeout", wait_timeout)
        site = cls(process, port, key)
        process.wait_until(
            lambda: site.http.get(probe).status_code == 200, ignoring=httpx.TransportError
        )
        return site

    def anew(self, method, path, **options):
        """On a new connection, which may reach any of the processes, and with no key of its own."""
        with httpx.Client(base_url=self.url, timeout=120, trust_env=False, verify=False) as http:
            return http.request(method, path, **options)

    def metric(self, name, **labels):
        """The sum of the samples that match; None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.anew("GET", "/metrics").text)
            for sample in family.samples
            if sample.name == f"streamrec_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None


def error_of(response):
    return response.status_code, response.json()["error"]["code"]


def ids(answer):
    return [one.item for one in answer]
