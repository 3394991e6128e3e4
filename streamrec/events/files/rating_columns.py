"""The roles of a ratings file's columns. Where the names and values leave doubt, it asks."""

import re

import numpy as np

from streamrec.errors import InvalidInput
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.kinds import holds_kinds
from streamrec.events.files.roles import Naming, Roles, simplified
from streamrec.events.files.table import Table, as_text, floats
from streamrec.events.files.times import holds_times
from streamrec.events.mapping import OTHERS, EventMapping

# Dates of the item or the user, rather than of the event.
_OTHER_DATES = re.compile("release|birth|publi|premier|launch|join|regist|signup|isbn|id$")


def find_roles(table: Table, naming: Naming, choices: FileChoices) -> Roles:
    given = _mapped(table, choices.mapping) | naming.given(table.names, len(table.columns))
    if table.names is not None:
        found = _by_name(table, table.names, naming, given)
    else:
        found = given or _by_position(table, choices.interactions)
    roles = {role: column for role, column in found.items() if column is not None}
    may_weigh = "quantity" in given or "weight" not in given
    if may_weigh and "quantity" in roles and "rating" not in roles:
        roles.setdefault("weight", roles["quantity"])  # of the rows that have no action

    for role in ("item",) if "session" in roles else ("user", "item"):
        if role not in roles:
            raise InvalidInput(naming.missing(role, table.names))
    for role in ("type", "action"):
        if role in roles and role not in given and not holds_kinds(table, roles, role, choices):
            del roles[role]  # the item's type, say
    says_what = {"rating", "weight", "type", "action", "order", "quantity"} & roles.keys()
    if not (says_what or choices.interactions or OTHERS in choices.mapping.types):
        raise InvalidInput(
            f"{naming.missing('rating', table.names)}, or pass --interactions if the rows are "
            "views or purchases"
        )
    if "timestamp" not in roles and "timestamp" not in given:
        _refuse_unnamed_times(table, roles)
    return roles


def _mapped(table: Table, mapping: EventMapping) -> dict[str, int | None]:
    found: dict[str, int | None] = {}
    for role, path in mapping.paths.items():
        if table.names and path in table.names:
            found[role] = table.names.index(path)
        else:
            table.report.note(f"it has no column {path!r}, so --field {role}={path} does not apply")
    return found


def _by_name(
    table: Table, names: list[str], naming: Naming, given: dict[str, int | None]
) -> dict[str, int | None]:
    found = dict(given)
    for role in naming.usual:
        unneeded = role == "weight" and found.get("rating") is not None
        if role not in found and not (unneeded and "weight" not in map(simplified, names)):
            found[role] = naming.choose(role, names, list(found.values()))
    simple = list(map(simplified, names))
    if "timestamp" not in given and "time" in simple and "date" in simple:
        clock = simple.index("time")
        if as_text(table.sample(clock)).str.contains(r"^\d{1,2}:\d\d").any():
            found["timestamp"], found["clock"] = simple.index("date"), clock
    return found


def _by_position(table: Table, interactions: bool) -> dict[str, int | None]:
    """User, item, rating and time, as the public sets have them, unless the values say no."""
    width = len(table.columns)
    timelike = [at for at in range(width) if holds_times(table.sample(at))]
    value = "weight" if interactions else "rating"
    if width == 2 or (width == 3 and timelike[-1:] == [2]):
        order = ["user", "item", "timestamp"][:width]
    else:
        order = ["user", "item", value, "timestamp"][:width]
    plausible = width <= 4 and not any(_fractions(table, at) for at in (0, 1))
    if width == 4:
        plausible &= timelike[-1:] == [3] and 2 not in timelike
    if "rating" in order and width == 3:
        plausible &= _small(table, 2) or not (_small(table, 0) or _small(table, 1))
    if not plausible:
        raise InvalidInput(
            f"it has no header, and its {width} columns do not look like user, item, rating and "
            "time in that order; list them with --columns, such as item,user,-,rating,timestamp"
        )
    return {role: at for at, role in enumerate(order)}


def _fractions(table: Table, column: int) -> bool:
    return bool(table.sample(column).str.contains(r"^\d{1,2}[.,][1-9]\d?$").any())


def _small(table: Table, column: int) -> bool:
    """Whether the values could be stars. Ids in a small file can too, if nothing else does."""
    sample = table.sample(column).str.replace(",", ".", literal=True)
    values = floats(sample)
    if not len(values):
        return False
    limit = 100 if column == 2 else 10
    return bool(np.mean(np.abs(values) <= limit) > 0.8) and (column == 2 or len(values) > 20)


def _refuse_unnamed_times(table: Table, roles: Roles) -> None:
    """Passing over the time column would silently learn the ratings in the wrong order."""
    for at in range(len(table.columns)):
        name = simplified(table.names[at]) if table.names else ""
        free = at not in roles.values() and not _OTHER_DATES.search(name)
        if free and holds_times(table.sample(at)):
            raise InvalidInput(
                f"{table.label(at)} holds times, and may be when the rating was given; "
                f"pass --columns timestamp={at + 1} if so, or --columns timestamp=- if not"
            )
