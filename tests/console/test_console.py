import re

import pytest
from playwright.sync_api import expect

from tests.worker.sites import FULL_KEY, READ_KEY

MARKUP = "<img src=x onerror=alert(1)><b>\"'&amp;</b>"


def connect(page, key=FULL_KEY):
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Connect").click()


def show_user(page, user):
    page.get_by_label("User", exact=True).fill(user)
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator("#user-hint")).to_contain_text("real events")


def titles(page, list_id):
    return page.locator(f"#{list_id} .title")


def rate_the_first(page, rating):
    """Returns the title that was rated."""
    expect(titles(page, "recommended")).to_have_count(8)
    title = titles(page, "recommended").first.inner_text()
    page.locator("#recommended").get_by_label(f"Rate {title} {rating}").click()
    return title


def test_it_asks_for_a_key_and_keeps_it_out_of_urls(page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    connect(page, "wrong")
    expect(page.locator("#key-hint")).to_contain_text("refused")
    expect(page.locator("#main")).to_be_hidden()
    connect(page)
    expect(page.locator("#health")).to_have_text("Live")
    page.reload()
    expect(page.locator("#health")).to_have_text("Live")
    assert urls and not [url for url in urls if FULL_KEY in url]


def test_it_shows_the_models_figures_concepts_and_rejections(page, site):
    connect(page)
    status = site.client.status()
    expect(page.locator("#counts")).to_contain_text(f"Ratings{status.ratings:,}")
    errors = f"{status.drift.rmse:.3f} model{status.drift.baseline_rmse:.3f} baseline"
    expect(page.locator("#error-chart .legend")).to_have_text(errors)
    for chart in ("rate", "lag", "error", "drift"):
        expect(page.locator(f"#{chart}-chart .curve").first).to_have_attribute("d", re.compile("L"))

    expect(page.locator("#spectrum button")).to_have_count(16)
    page.get_by_label("Matrix").select_option("taste")
    expect(page.locator("#spectrum button")).to_have_count(8)
    page.get_by_label("Concept 3").click()
    third = site.http.get("/v1/concepts?matrix=taste").json()["concepts"][2]
    poles = [entry["title"] for entry in third["positive"] + third["negative"]]
    expect(titles(page, "poles")).to_have_text(poles)

    site.log.append("ratings", [b"ann"], [b'{"user": "ann", "item": "x", "rating": 11}'])
    expect(page.locator("#rejections")).to_contain_text("out_of_scalerating 11 is outside")


def test_a_users_list_is_the_workers_and_a_rating_changes_it(page, site):
    connect(page)
    show_user(page, "newcomer")
    expect(page.locator("#source")).to_have_text("trending")
    title = rate_the_first(page, 5)
    expect(titles(page, "ratings")).to_have_text([title])
    [stored] = site.client.ratings("newcomer").ratings
    assert (stored.title, stored.rating) == (title, 5)
    listed = [entry.title for entry in site.client.recommend("newcomer", 8)]
    assert title not in listed
    expect(titles(page, "recommended")).to_have_text(listed)
    expect(page.locator("#recommended")).to_contain_text(f"Because of {title} (5)")

    titles(page, "ratings").click()
    similar = [entry.title for entry in site.client.similar(stored.item, 8)]
    expect(titles(page, "lookup")).to_have_text(similar)

    page.get_by_label(f"Take back the rating of {title}").click()
    expect(titles(page, "ratings")).to_have_count(0)
    assert not site.client.ratings("newcomer").ratings


def test_a_read_key_rates_as_a_visitor_but_stores_nothing(page, site):
    events = site.client.status().events
    connect(page, READ_KEY)
    title = rate_the_first(page, 5)
    expect(titles(page, "ratings")).to_have_text([title])
    expect(page.locator("#source")).to_have_text("personal")

    show_user(page, "reader")
    expect(page.locator("#source")).to_have_text("trending")
    rate_the_first(page, 4)
    expect(page.locator("#explore-problem")).to_contain_text("may only query")
    assert site.client.status().events == events


@pytest.mark.parametrize("width", [1280, 390])
def test_markup_stays_text_and_long_names_stay_on_the_page(page, site, width):
    user, item, title = f"u&n=1#{MARKUP}", f"i/../?{MARKUP}", f"Marked {MARKUP}{'W' * 200}"
    events = [
        {"type": "item", "item": "marked", "title": title},
        {"user": user, "item": "marked", "rating": 5},
        {"user": user, "item": item, "rating": 4},
    ]
    site.client.send(events, wait=True)
    site.log.append("ratings", [b"u"], [b'{"user": "u", "item": "i", "rating": "<i>five</i>"}'])
    page.set_viewport_size({"width": width, "height": 900})
    connect(page)
    show_user(page, user)
    expect(titles(page, "ratings")).to_have_count(2)
    assert set(titles(page, "ratings").all_inner_texts()) == {item, title}
    page.get_by_label("Title or id").fill("Marked <img")
    page.get_by_role("button", name="Find").click()
    expect(titles(page, "lookup").filter(has_text=title)).to_have_count(1)
    titles(page, "ratings").filter(has_text=item).click()
    expect(page.locator("#lookup-title")).to_have_text(f"Similar to {item}")
    expect(page.locator("#rejections")).to_contain_text("<i>five</i>")
    assert page.locator("img, i, .title b").count() == 0
    assert page.locator("html").evaluate("html => html.scrollWidth") <= width


def test_it_says_when_the_worker_is_gone_and_recovers(page):
    connect(page)
    expect(page.locator("#health")).to_have_text("Live")
    page.context.set_offline(True)
    expect(page.locator("#health")).to_have_text("No answer")
    page.context.set_offline(False)
    expect(page.locator("#health")).to_have_text("Live")
    expect(page.locator("#problem")).to_be_hidden()
