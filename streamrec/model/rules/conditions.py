"""Reading a `where`, which has MongoDB's spelling and meaning, into a tree of clauses.

A clause asks whether an item has some value of a set, so one about a list asks it of any element.
`$ne` and `$nin` deny a clause, so an item without the attribute passes them.
"""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from msgspec import Struct

from streamrec.errors import InvalidInput
from streamrec.events.reasons import shown
from streamrec.model.filters import MAX_CLAUSES, MAX_DEPTH, MAX_OPERANDS

TAGS = "tags"  # stands for the item's tags, in any letter case
_COMPARISONS = "$lt", "$lte", "$gt", "$gte"
_OPERATORS = "$eq", "$ne", *_COMPARISONS, "$in", "$nin", "$all", "$exists", "$not"

Value = str | bool | float
Range = tuple[float, float]  # with both of its ends


class Clause(Struct, frozen=True):
    name: str
    symbols: frozenset[str | bool] = frozenset()
    numbers: tuple[Range, ...] = ()  # rising, and apart
    comparison: tuple[str, str] | None = None  # an operator, and the text to compare with
    takes_any: bool = False


class AllOf(Struct, frozen=True):
    parts: tuple["Condition", ...]


class AnyOf(Struct, frozen=True):
    parts: tuple["Condition", ...]


class Not(Struct, frozen=True):
    part: "Condition"


Condition = Clause | AllOf | AnyOf | Not


def one_of(name: str, values: Iterable[Value]) -> Clause:
    symbols, numbers = set(), set()
    for value in values:
        if isinstance(value, str | bool):
            symbols.add(value.casefold() if name == TAGS and isinstance(value, str) else value)
        else:
            numbers.add((value, value))
    return Clause(name, frozenset(symbols), tuple(sorted(numbers)))


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def as_number(value: Any) -> float:
    """NaN for what is not a finite number."""
    if isinstance(value, bool) or not isinstance(value, int | float | Real | Decimal):
        return math.nan
    try:
        return float(value) if math.isfinite(value) else math.nan
    except (OverflowError, ValueError):
        return math.nan


class Reader:
    """Reads the conditions of one request, which share its limits."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}  # the attributes that were named, each with its rule
        self._rule = ""
        self._clauses = self._operands = 0

    def read(self, rule: str, where: Any) -> Condition:
        self._rule = rule
        return self._condition(where, 0)

    def _fault(self, problem: str) -> InvalidInput:
        return InvalidInput(f"`{self._rule}`: {problem}")

    def _count_clause(self) -> None:
        self._clauses += 1
        if self._clauses > MAX_CLAUSES:
            raise self._fault(f"a request may have at most {MAX_CLAUSES} clauses")

    def _entries(self, given: Any, depth: int) -> Iterable[tuple[Any, Any]]:
        if not isinstance(given, Mapping):
            raise self._fault(f"a condition must be an object, not {shown(given)}")
        if depth > MAX_DEPTH:
            raise self._fault(f"conditions may be nested at most {MAX_DEPTH} deep")
        if not given:
            self._count_clause()
        return given.items()

    def _condition(self, where: Any, depth: int) -> Condition:
        return AllOf(tuple(self._entry(*entry, depth) for entry in self._entries(where, depth)))

    def _entry(self, key: Any, given: Any, depth: int) -> Condition:
        if key == "$not":
            return Not(self._condition(given, depth + 1))
        if key in ("$and", "$or"):
            parts = [self._condition(part, depth + 1) for part in given] if is_list(given) else []
            if not parts:
                raise self._fault(f"{key} takes a list of one or more conditions")
            return (AllOf if key == "$and" else AnyOf)(tuple(parts))
        if not isinstance(key, str) or key.startswith("$"):
            raise self._fault(f"{shown(key)} is not an attribute's name, $and, $or or $not")
        self.names.setdefault(key, self._rule)
        return self._about(key, given, depth)

    def _about(self, name: str, given: Any, depth: int) -> Condition:
        if not isinstance(given, Mapping):
            return self._operation(name, "$eq", given, depth)
        if not given:
            raise self._fault(f"{shown(name)} has no operator")
        return AllOf(tuple(self._operation(name, *e, depth) for e in self._entries(given, depth)))

    def _operation(self, name: str, operator: Any, operand: Any, depth: int) -> Condition:
        match operator:
            case "$not":
                return Not(self._about(name, operand, depth + 1))
            case "$eq" | "$ne" | "$in" | "$nin":
                is_one = operator in ("$eq", "$ne")
                among = self._among(name, [operand] if is_one else self._list(operator, operand))
                return Not(among) if operator in ("$ne", "$nin") else among
            case "$all":
                parts = [self._among(name, [value]) for value in self._list(operator, operand)]
                return AllOf(tuple(parts)) if parts else self._among(name, [])
            case "$exists":
                if not isinstance(operand, int | np.bool_) or operand not in (0, 1):
                    raise self._fault(f"$exists takes true or false, not {shown(operand)}")
                missing = self._among(name, [None])
                return Not(missing) if operand else missing
            case _ if operator in _COMPARISONS:
                return self._compared(name, operator, self._value(name, operand))
        raise self._fault(f"{shown(operator)} is no operator; there are {' '.join(_OPERATORS)}")

    def _list(self, operator: str, operand: Any) -> Iterable[Any]:
        if not is_list(operand):
            raise self._fault(f"{operator} takes a list, not {shown(operand)}")
        operands: Iterable[Any] = operand
        return operands

    def _among(self, name: str, operands: Iterable[Any]) -> Condition:
        """Null stands for having no such attribute."""
        self._count_clause()
        values = [self._value(name, operand) for operand in operands]
        clause = one_of(name, (value for value in values if value is not None))
        if None not in values:
            return clause
        missing = Not(Clause(name, takes_any=True))
        return AnyOf((clause, missing)) if any(v is not None for v in values) else missing

    def _compared(self, name: str, operator: str, bound: Value | None) -> Clause:
        self._count_clause()
        if isinstance(bound, str):
            return Clause(name, comparison=(operator, bound.casefold() if name == TAGS else bound))
        if bound is None or isinstance(bound, bool):
            raise self._fault(f"{operator} takes a number or a text, not {shown(bound)}")
        far = -math.inf if operator.startswith("$l") else math.inf
        near = bound if operator.endswith("e") else math.nextafter(bound, far)
        return Clause(name, numbers=((min(near, far), max(near, far)),))

    def _value(self, name: str, operand: Any) -> Value | None:
        self._operands += 1
        if self._operands > MAX_OPERANDS:
            raise self._fault(f"a request may compare with at most {MAX_OPERANDS:,} values")
        if operand is None or isinstance(operand, str):
            return operand
        if isinstance(operand, bool | np.bool_):
            return bool(operand)
        if math.isnan(number := as_number(operand)):
            hint = "; a list goes with $in or $all" if is_list(operand) else ""
            raise self._fault(f"{shown(name)} cannot be compared with {shown(operand)}{hint}")
        return number
