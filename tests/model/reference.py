"""What a model must hold after any events, in plain dictionaries."""

import math
from collections import defaultdict

import numpy as np

from streamrec.events.batch import EventBatch, Kind

NEVER = -math.inf


class Reference:
    def __init__(self):
        self.by_user = defaultdict(dict)  # (item, is an interaction) -> (time, value or None)
        self.by_item = defaultdict(set)
        self.described, self.hidden = {}, set()
        self.latest = {}  # each user's time, which outlasts a removed item
        self.erased, self.removed = {}, {}
        self.events, self.now = 0, 0.0

    def learn(self, kind, user, item, value, time):
        self.events += 1
        if kind == Kind.ITEM:
            self._describe(item, bool(value), time)
        elif kind == Kind.ERASE_USER:
            self._erase(user, time)
        elif kind == Kind.REMOVE_ITEM:
            self._remove(item, time)
        elif kind != Kind.PURGE:
            self._pair(kind, user, item, value, time)

    def _pair(self, kind, user, item, value, time):
        key, erased = (item, kind == Kind.INTERACT), self.erased.get(user, NEVER)
        then, held = self.by_user[user].get(key, (NEVER, 0))
        if math.isnan(time):
            time = max(self.now, self.removed.get(item, NEVER), erased + 1e-3)
        if time <= erased or time < self.removed.get(item, NEVER):
            return
        if kind == Kind.INTERACT:
            if time <= then and value <= held:
                return
            self.by_user[user][key] = max(time, then), max(value, held)
        elif time >= then:
            self.by_user[user][key] = time, value if kind == Kind.RATE else None
        else:
            return
        self.by_item[item].add((user, key))
        self.now = max(self.now, time)
        self.latest[user] = max(time, self.latest.get(user, NEVER))

    def _describe(self, item, hidden, time):
        if not time < self.removed.get(item, NEVER):
            self.described[item] = self.now if math.isnan(time) else time
            (self.hidden.add if hidden else self.hidden.discard)(item)

    def _erase(self, user, time):
        if time <= self.erased.get(user, NEVER):
            return
        history = self.by_user.pop(user, {})
        for key in history:
            self.by_item[key[0]].remove((user, key))
        times = [self.now if math.isnan(time) else time, self.erased.get(user, NEVER)]
        self.erased[user] = max(*times, self.latest.pop(user, NEVER))

    def _remove(self, item, time):
        if time <= self.removed.get(item, NEVER):
            return
        times = [self.now if math.isnan(time) else time, self.removed.get(item, NEVER)]
        for user, key in list(self.by_item[item]):
            if not self.by_user[user][key][0] > time:
                times.append(self.by_user[user].pop(key)[0])
                self.by_item[item].remove((user, key))
        self.removed[item] = max(times)
        if not (self.by_item[item] and self.described.get(item, NEVER) > time):
            self.described.pop(item, None)
            self.hidden.discard(item)

    def held(self):
        """Rows of time, user, item, whether it is an interaction, and value; in time order."""
        return sorted(
            (time, user, *key, value)
            for user, history in self.by_user.items()
            for key, (time, value) in history.items()
            if value is not None
        )

    def as_events(self):
        times, users, items, interactions, values = zip(*self.held(), strict=True)
        kinds = np.where(interactions, Kind.INTERACT, Kind.RATE).astype(np.uint8)
        return EventBatch(kinds, list(users), list(items), np.array(values), np.array(times))
