"""Which column holds what: by the usual names, or as the user says."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from streamrec.errors import InvalidInput

Roles = dict[str, int]  # column by role
NO_COLUMN = "-"


def _ids(words: str) -> str:
    return rf"({words})(id|ids|idx|no|nr|number|code|key|uuid)|id({words})"


_USER = "user|customer|cust|member|reviewer|visitor|client|account|profile|rater|viewer|reader"
_ITEM = "item|movie|film|product|book|article|song|track|anime|game|business|video|recipe|joke"
_LINE = "(lineitem|item|product|variant)?"

# For each role, patterns over a simplified name. One earlier in the list beats a later one.
RATING_NAMES = {
    "user": [
        "user|userid",
        f"{_ids(_USER)}|uid",
        f"{_USER}|username|customername|person|personid",
        "sessionid|session|authorid|buyer|buyerid|playerid|email",
    ],
    "item": [
        "item|itemid",
        f"{_ids(_ITEM)}|iid|sku|asin|isbn",
        f"{_ITEM}|(artist|content|show|series|course|place|restaurant|app|beer|news)id|parentasin",
        f"imdbid|tmdbid|stockcode|{_LINE}sku",
        f"({_ITEM})(title|name)|artist",
        "title",
    ],
    "rating": [
        "rating|ratings",
        f"stars|star|overall|(user|my|star|review|overall|{_ITEM})(rating|score)|ratingvalue",
        "score|rate|grade|vote|rating(outof)?[0-9]+(to[0-9]+)?",
        "value|preference|eventvalue",
    ],
    "timestamp": [
        "timestamp|timestamp(s|ms|utc)|ts|unixtime(stamp)?|unixreviewtime|epoch",
        "datetime|(rat(ed|ing)|review(ed)?|event)(at|on|date|time|timestamp)|date(rated)?",
        "created(at|on|date)?|time|day|when|(order|invoice|purchase|watch(ed)?)(date|time|at)",
    ],
    "weight": ["weight", "count|plays|playcount|views|clicks"],
    "type": ["type", "eventtype|event", "eventname|behaviou?r(type)?"],
    "action": ["action|actiontype"],
    "session": ["session|sessionid", _ids("anonymous|visitor|guest|cookie")],
    "order": [f"{_ids('invoice|order|transaction|basket|receipt')}|invoice"],
    "quantity": [f"{_LINE}(quantity|qty)"],
    "price": ["unitprice", f"{_LINE}price"],
    "title": [f"{_LINE}title|(lineitem|item|product)name", f"{_LINE}description"],
}
MINOR_ROLES = ("action", "session", "order", "quantity", "price", "title")
ITEM_NAMES = {
    "item": [*RATING_NAMES["item"][:2], "id", *RATING_NAMES["item"][2:4]],
    "title": ["title", f"({_ITEM}|primary)(title|name)|name", "originaltitle|label"],
    "tags": ["tags?|genres?|category|categories|keywords?|categoryname|productcategory"],
    "hidden": ["hidden|ishidden"],
    "attributes": ["attributes"],
}


def simplified(name: str) -> str:
    """`User ID`, `user_id`, `payload.userId` and `user_id:token` are all `userid`."""
    return re.sub(r"\(.*\)$|\[.*\]$|:(token|float)\w*$|[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Naming:
    """The usual names for one kind of file, and the user's own word on its columns."""

    usual: Mapping[str, Sequence[str]]
    flag: str
    spec: str | None
    mapped: Collection[str] = ()  # names that `--field` expects
    leading: str | None = None  # a role whose name, as the first cell, shows a header by itself
    minor: Collection[str] = ()  # roles for which the first of several columns will do

    def score(self, cells: Sequence[str]) -> int:
        """How much a row looks like the header."""
        given = {simplified(name) for name in (*self._by_name().values(), *self.mapped)} - {""}
        known = sum(bool(self.matches(role, cells)) for role in self.usual)
        known += bool(self.leading and self.matches(self.leading, cells[:1]))
        return known + 2 * len(given & set(map(simplified, cells)))

    def matches(self, role: str, names: Sequence[str]) -> list[int]:
        """The columns with the best of the usual names for a role."""
        forms = [{simplified(name), simplified(name.rpartition(".")[2])} for name in names]
        for pattern in self.usual[role]:
            found = [
                at for at, form in enumerate(forms) if any(re.fullmatch(pattern, f) for f in form)
            ]
            if found:
                return found
        return []

    def given(self, names: Sequence[str] | None, width: int) -> dict[str, int | None]:
        """What the option says. None marks a role that it says no column has."""
        if not self.spec:
            return {}
        if by_name := self._by_name():
            return {role: self._find(name, names, width) for role, name in by_name.items()}
        listed = [entry.strip() for entry in self.spec.split(",")]
        if len(listed) > width:
            raise InvalidInput(f"{self.flag} lists {len(listed)} columns, but there are {width}")
        roles: dict[str, int | None] = dict.fromkeys(self.usual)
        for at, entry in enumerate(listed):
            if entry not in ("", "_", NO_COLUMN):
                if roles[role := self._role(entry)] is not None:
                    raise InvalidInput(f"{self.flag} lists {role} twice")
                roles[role] = at
        return roles

    def choose(self, role: str, names: Sequence[str], taken: Sequence[int | None]) -> int | None:
        """The one column that has the role's usual name, if any."""
        found = self.matches(role, ["" if at in taken else n for at, n in enumerate(names)])
        if len(found) > 1 and role not in self.minor:
            first, second = (names[at] for at in found[:2])
            raise InvalidInput(
                f"both {first!r} and {second!r} could be the {role}; choose by name or number, "
                f"as in {self.flag} {role}={found[0] + 1}"
            )
        return found[0] if found else None

    def missing(self, role: str, names: Sequence[str] | None) -> str:
        listing = ", ".join(repr(name[:40]) for name in (names or ())[:20])
        among = f" among {listing}" if listing else ""
        return f"no {role} column was found{among}; name it with {self.flag} {role}=NAME"

    def _by_name(self) -> dict[str, str]:
        if not self.spec or "=" not in self.spec:
            return {}
        entries = [entry.partition("=") for entry in self.spec.split(",")]
        if not all(name.strip() for _, _, name in entries):
            raise InvalidInput(f"write {self.flag} as ROLE=NAME pairs, or as roles in order")
        return {self._role(role.strip()): name.strip() for role, _, name in entries}

    def _role(self, word: str) -> str:
        if word in self.usual:
            return word
        for role in self.usual:
            if self.matches(role, [word]):
                return role
        raise InvalidInput(
            f"{self.flag}: {word!r} is not one of {', '.join(self.usual)}, or {NO_COLUMN} for none"
        )

    def _find(self, name: str, names: Sequence[str] | None, width: int) -> int | None:
        if name == NO_COLUMN:
            return None
        for same in (str, simplified):
            found = [at for at, other in enumerate(names or ()) if same(other) == same(name)]
            if len(found) == 1:
                return found[0]
        if name.isdecimal() and 1 <= int(name) <= width:
            return int(name) - 1
        held = (
            f"the columns are {', '.join(map(repr, names[:20]))}" if names else "it has no header"
        )
        raise InvalidInput(f"{self.flag}: there is no one column {name!r}; {held}")
