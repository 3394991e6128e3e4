import time

import pytest
from playwright.sync_api import expect, sync_playwright

from streamrec.events.encoder import encode_batch
from streamrec.events.generated import generate
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings
from tests.services.processes import Streamrec
from tests.services.programs import ensure
from tests.worker.sites import FULL_KEY, READ_KEY, Site

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """An embedded pipeline behind keys, which has learned the generated films."""
    folder = tmp_path_factory.mktemp("console")
    keys = "--api-key", FULL_KEY, "--read-key", READ_KEY
    with Streamrec(folder) as commands, open_log(LogSettings(data=folder)) as log:
        stream = generate(users=400, end=time.time())
        log.ensure_topics(["ratings"])
        for batch in (stream.catalogue, stream.ratings):
            log.append("ratings", *encode_batch(batch))
        site = Site.start(commands, "up", "--data", folder, "--scale", "1:5", *keys, key=FULL_KEY)
        site.log = log
        site.process.wait_until(lambda: site.client.status().ratings == len(stream.ratings))
        yield site


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=ensure("chromium"), args=["--disable-gpu"])


@pytest.fixture
def page(browser, site):
    """The console. A test fails if the page throws, breaks its policy or asks another host."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said))
        page.on("request", lambda sent: sent.url.startswith(site.url) or faults.append(sent))
        page.goto(site.url)
        yield page
    assert not faults
