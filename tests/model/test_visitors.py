"""Sessions, and their merging into users."""

import numpy as np
import pytest

from streamrec import ModelSettings, Recommender
from streamrec.errors import InvalidInput
from streamrec.model.learning import upkeep
from streamrec.model.predictor import Predictor
from streamrec.model.storage.records import Item
from tests.model.helpers import START, for_workers
from tests.model.test_shoppers import history, two_shelves

NOW = START + 1000


def items_of(model, user=None, session=None):
    return [event.item or event.session for event in history(model, user, session)]


def stored_bytes(model):
    return b"".join(array.tobytes() for array in model.snapshot().values())


def test_sessions_and_users_have_separate_ids():
    model = Recommender()
    model.interact("7", "mug")
    model.interact(session="7", item="pan")
    assert (items_of(model, "7"), items_of(model, session=7)) == (["mug"], ["pan"])


def test_a_merge_gives_the_user_the_history_and_leaves_the_items_as_they_were():
    model = two_shelves()
    for at, item in enumerate(["tea-1", "tea-2", "tea-1", "tea-3"]):
        model.interact(session="tab", item=item, timestamp=NOW + at, action="view")
    model.learn(None, "tea-4", 5, NOW + 5, session="tab")
    before, items, links = (
        model.counts(),
        model._model.items.array.copy(),
        model.snapshot()["links"],
    )
    model.merge("tab", "ann", NOW + 6)

    assert items_of(model, "ann") == ["tea-2", "tea-1", "tea-3", "tea-4", "tab"]
    assert all(entry.item.startswith("tea") for entry in model.recommend("ann", 5))
    after = model.counts()
    assert (after.users, after.ratings, after.interactions, after.unpurged_erasures) == (
        before.users,
        before.ratings,
        before.interactions,
        0,
    )
    for field in Item.fields.keys() - {"activity_norm", "taste_norm"}:
        assert (model._model.items.array[field] == items[field]).all(), field
    assert (model.snapshot()["links"] == links).all()


def test_an_item_that_both_had_counts_them_as_one():
    model = Recommender()
    model.interact("ann", "mug", timestamp=NOW, action="view")
    model.learn("ann", "pan", 2, NOW + 3)
    model.interact(session="tab", item="mug", timestamp=NOW + 1, action="purchase")
    model.learn(None, "pan", 5, NOW + 2, session="tab")
    model.merge("tab", "ann", NOW + 4)
    counts = model.counts()
    assert (counts.users, counts.interactions, counts.ratings) == (1, 1, 1)
    assert model._model.items[1].choices == 1
    assert [event.action or event.rating for event in history(model, "ann")][:3] == [
        "view",
        "purchase",
        2,
    ]


def test_late_and_later_events_of_a_merged_session_go_to_the_user():
    model = Recommender()
    model.merge("tab", "ann", NOW)
    model.interact(session="tab", item="late", timestamp=NOW - 5)
    model.interact(session="tab", items=["later"], timestamp=NOW + 5)
    assert items_of(model, "ann") == items_of(model, session="tab") == ["late", "tab", "later"]
    assert model.counts().users == 1


def shared_computer():
    model = Recommender()
    model.interact(session="shared-tab", item="anns", timestamp=NOW)
    model.merge("shared-tab", "ann", NOW + 1)
    model.merge("shared-tab", "bob", NOW + 10)
    model.interact(session="shared-tab", item="bobs", timestamp=NOW + 11)
    return model


def test_a_shared_session_keeps_two_users_apart_also_when_it_is_replayed():
    for model in (shared_computer(), Recommender.rebuilt(shared_computer(), ModelSettings())):
        model.interact(session="shared-tab", item="anns-late", timestamp=NOW + 2)
        model.merge("shared-tab", "ann", NOW + 1)
        model.interact(session="shared-tab", item="bobs-next")
        assert items_of(model, "ann") == ["anns", "shared-tab", "anns-late"]
        assert items_of(model, "bob") == ["shared-tab", "bobs", "bobs-next"]


def test_erasing_the_earlier_user_of_a_shared_session_leaves_it_to_the_later_one():
    erased = shared_computer()
    erased.erase_user("ann", NOW + 20)
    adopting = shared_computer()
    adopting.adopt(erased.erasures())
    for model in (erased, adopting, Recommender.rebuilt(erased, ModelSettings())):
        model.interact(session="shared-tab", item="anns", timestamp=NOW)
        model.interact(session="shared-tab", item="bobs-next", timestamp=NOW + 12)
        assert items_of(model, "ann") == []
        assert items_of(model, "bob") == ["shared-tab", "bobs", "bobs-next"]
        model.erase_user("bob")
        assert b"shared-tab" not in stored_bytes(model)


def test_a_session_that_went_to_and_fro_is_erased_up_to_its_last_handover():
    model = Recommender()
    for at in range(3000):
        model.merge("tab", ("ann", "bob")[at % 2], NOW + at)
    model.erase_user("ann")
    for at in (2998.5, 2999.5):
        model.interact(session="tab", item=str(at), timestamp=NOW + at)
    assert items_of(model, "bob") == ["tab", "2999.5"]
    assert model.counts().erased_events == 1


def visit(model, until=3):
    steps = [
        lambda: model.interact(session="secret-tab", item="mug", timestamp=NOW),
        lambda: model.merge("secret-tab", "secret-ann", NOW + 1),
        lambda: model.interact(session="secret-tab", item="pan", timestamp=NOW + 2),
    ]
    for step in steps[:until]:
        step()
    return model


@pytest.mark.parametrize("until", range(4))
def test_erasing_the_user_erases_the_session_here_and_in_any_older_model(until):
    erased = visit(Recommender())
    erased.erase_user("secret-ann")
    older = visit(Recommender(), until)
    older.adopt(erased.erasures())
    for model in (erased, older, Recommender.rebuilt(erased, ModelSettings())):
        visit(model).purge()
        assert (model.counts().users, model.counts().interactions) == (0, 0)
        assert b"secret" not in stored_bytes(model)
        assert not model._model.slots.array["item"].any()
        model.interact(session="secret-tab", item="tea", timestamp=NOW + 50)
        assert (items_of(model, session="secret-tab"), items_of(model, "secret-ann")) == (
            ["tea"],
            [],
        )


def test_a_merge_from_before_its_users_erasure_erases_the_session():
    model = visit(Recommender(), 1)
    model.erase_user("secret-ann", NOW + 5)
    visit(model)
    assert model.counts().interactions == 0
    assert b"secret" not in stored_bytes(model)


def test_an_erased_user_who_logs_in_again_gets_only_what_came_after_the_erasure():
    model = visit(Recommender(), 1)
    model.erase_user("ann", NOW + 5)
    model.interact(session="secret-tab", item="tea", timestamp=NOW + 6)
    model.merge("secret-tab", "ann", NOW + 7)
    assert items_of(model, "ann") == ["tea", "secret-tab"]

    untimed = Recommender()
    untimed.erase_user("ann")
    untimed.interact(session="tab", item="tea")
    untimed.merge("tab", "ann")
    assert items_of(untimed, "ann") == ["tea", "tab"]
    assert items_of(Recommender.rebuilt(untimed, ModelSettings()), "ann") == ["tea", "tab"]


def test_adopting_an_erasure_keeps_a_later_login():
    erased, model = Recommender(), Recommender()
    erased.erase_user("ann", NOW)
    model.interact("ann", "old", timestamp=NOW - 1)
    model.merge("tab", "ann", NOW + 1)
    model.adopt(erased.erasures())
    model.interact(session="tab", item="new", timestamp=NOW + 2)
    assert items_of(model, "ann") == ["tab", "new"]


def shop_life(seed, count):
    """Each session belongs to one user, who may log in to it at any time."""
    random = np.random.default_rng(seed)
    for at in range(count):
        session = int(random.integers(max(at // 10 - 8, 0), at // 10 + 1))
        user, item, time, draw = (
            f"u{session % 23}",
            f"i{random.integers(25)}",
            START + at,
            random.random(),
        )
        if draw < 0.08:
            yield "merge", session, user, None, {"timestamp": time}
            continue
        if draw < 0.25:
            what, fields = "learn", {"rating": int(random.integers(1, 6))}
        elif draw < 0.35:
            what, fields = ("unrate", "retract")[at % 2], {}
        else:
            what, fields = "interact", {"action": random.choice(["view", "purchase", "dislike"])}
        yield (
            what,
            session if random.random() < 0.7 else None,
            user,
            item,
            fields | {"timestamp": time},
        )


def take(model, step):
    what, session, user, item, fields = step
    if what == "merge":
        model.merge(session, user, **fields)
    else:
        getattr(model, what)(user if session is None else None, item, session=session, **fields)


@pytest.mark.parametrize("seed", range(3))
def test_merges_survive_restarts_in_the_middle_of_refits_and_keep_the_counts(seed, monkeypatch):
    monkeypatch.setattr(upkeep, "_IN_BACKGROUND", 50)
    steady, restarted = Recommender(), Recommender()
    worker = Predictor.restore(for_workers(steady.snapshot()))
    for at, step in enumerate(shop_life(seed, 2500)):
        take(steady, step)
        take(restarted, step)
        if at % 97 == 0:
            worker.apply(for_workers(steady.take_changes()))
            restarted = Recommender.restore(restarted.snapshot())
    worker.apply(for_workers(steady.take_changes()))
    assert stored_bytes(steady) == stored_bytes(restarted)

    rebuilt = Recommender.rebuilt(steady, ModelSettings())
    for user in (f"u{n}" for n in range(23)):
        assert worker.recommend(user) == steady.recommend(user)
        assert history(worker, user) == history(steady, user) == history(rebuilt, user)
    for field in ("users", "items", "ratings", "interactions"):
        assert getattr(steady.counts(), field) == getattr(rebuilt.counts(), field)
    for item, row in steady._items.rows.items():
        ours, theirs = steady._model.items[row], rebuilt._model.items[rebuilt._items.rows[item]]
        assert (ours.ratings, ours.interactions) == (theirs.ratings, theirs.interactions)
        assert ours.weighted_events == pytest.approx(theirs.weighted_events)


def test_merged_ratings_are_those_of_a_user_who_was_known_all_along():
    steps = [step for step in shop_life(0, 1500) if step[0] in ("learn", "unrate", "merge")]
    merged, known = Recommender(), Recommender()
    for what, session, user, item, fields in steps:
        take(merged, (what, session, user, item, fields))
        if what != "merge":
            take(known, (what, None, user, item, fields))
    for session in range(150):
        merged.merge(session, f"u{session % 23}")
    assert all(merged.ratings(f"u{n}") == known.ratings(f"u{n}") for n in range(23))
    assert merged.counts().users == known.counts().users


def test_five_accounts_gain_no_reach_from_a_new_session_each_time():
    random, model = np.random.default_rng(0), Recommender()
    appeal = np.arange(1, 301) ** -0.8
    for order in range(1500):
        bought = random.choice(300, 3, p=appeal / appeal.sum(), replace=False)
        model.interact(f"u{order % 300}", items=bought, timestamp=NOW - 3600 * (1500 - order))
    for visit in range(1500):
        order = [visit // 5 % 10, "planted"]
        model.interact(session=visit, items=order, action="purchase", timestamp=NOW + visit)
        model.merge(visit, f"account{visit % 5}", NOW + visit)
    lists = [[entry.item for entry in model.recommend(f"u{n}")] for n in range(300)]
    assert np.mean(["planted" in one for one in lists]) < 0.1


def test_a_visitor_who_never_logged_in_is_erased_here_and_in_any_older_model():
    model = two_shelves()
    model.interact("visit-77", "tea-1", timestamp=NOW)
    model.interact(session="visit-77", items=["tea-1", "tea-2"], timestamp=NOW)
    older, before = Recommender.restore(model.snapshot()), model.counts().interactions
    with pytest.raises(InvalidInput):
        model.erase_user("visit-77", session="visit-77")
    model.erase_user(session="visit-77", timestamp=NOW + 1)
    older.adopt(model.erasures())
    for one in (model, older):
        one.interact(session="visit-77", item="tea-1", timestamp=NOW)
        assert (items_of(one, session="visit-77"), items_of(one, "visit-77")) == ([], ["tea-1"])
        assert one.counts().interactions == before - 2
        assert stored_bytes(one).count(b"visit-77") == 1  # the user of that name


def test_erasing_a_merged_session_leaves_its_user_alone():
    model = Recommender()
    model.interact(session="visit-77", item="mug", timestamp=NOW)
    model.merge("visit-77", "ann", NOW + 1)
    older = Recommender.restore(model.snapshot())
    model.erase_user(session="visit-77", timestamp=NOW + 2)
    older.adopt(model.erasures())
    for one in (model, older, Recommender.rebuilt(model, model.settings)):
        assert b"visit-77" not in stored_bytes(one)
        one.merge("visit-77", "ann", NOW + 1)
        one.interact(session="visit-77", item="pan", timestamp=NOW + 3)
        assert (items_of(one, "ann"), items_of(one, session="visit-77")) == (["mug"], ["pan"])
        one.erase_user("ann")
        assert (items_of(one, "ann"), items_of(one, session="visit-77")) == ([], ["pan"])
