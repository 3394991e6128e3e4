"""The rules of a list in the slowest and most obvious way, to check the real ones against."""

import math
import operator
from collections import Counter

COMPARE = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}


def kind(value):
    return float if type(value) is int else type(value)


def values_of(item, name):
    held = item.get(name, [])
    values = held if isinstance(held, list) else [held]
    return [*{value.casefold() for value in values}] if name == "tags" else values


def matches(item, where):
    """`item` holds its attributes, and its tags if it has any."""
    return all(_entry_holds(item, key, given) for key, given in where.items())


def _entry_holds(item, key, given):
    if key == "$not":
        return not matches(item, given)
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(matches(item, part) for part in given)
    operations = given if isinstance(given, dict) else {"$eq": given}
    return all(_holds(item, key, *operation) for operation in operations.items())


def _holds(item, name, op, operand):
    match op:
        case "$not":
            return not _entry_holds(item, name, operand)
        case "$ne" | "$nin":
            return not _holds(item, name, {"$ne": "$eq", "$nin": "$in"}[op], operand)
        case "$in":
            return any(_holds(item, name, "$eq", one) for one in operand)
        case "$all":
            return bool(operand) and all(_holds(item, name, "$eq", one) for one in operand)
        case "$exists":
            return (name in item) == operand
    if operand is None:
        return name not in item
    operand = operand.casefold() if name == "tags" and kind(operand) is str else operand
    compare = COMPARE.get(op, operator.eq)
    return any(kind(v) is kind(operand) and compare(v, operand) for v in values_of(item, name))


def lift(item, boosts):
    return sum(math.log(boost["by"]) for boost in boosts if matches(item, boost["where"]))


def arranged(ranked, catalogue, limits, pins):
    """`ranked` are ids, the best first, and `pins` the positions of those that pass the filters."""

    def keys(item):
        return [(name, kind(v), v) for name in limits for v in values_of(catalogue[item], name)]

    counts, listed = Counter(key for item in pins for key in keys(item)), []
    for item in ranked:
        if item not in pins and all(counts[key] < limits[key[0]] for key in keys(item)):
            counts.update(keys(item))
            listed.append(item)
    for item in sorted(pins, key=pins.get):
        listed.insert(pins[item] - 1, item)
    return listed
