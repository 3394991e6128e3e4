"""Typed state that compiled code reaches through one pointer.

Handing numba twenty arrays costs microseconds a call, and a reference count at every use. A
`Tables` is one argument: Python owns the memory, and kernels read `tables.name` with neither cost.

>>> from streamrec.compiled.records import Int32
>>> class Queue(Tables):
...     waiting: Rows[Int32]
...     latest: Annotated[Rows[Int32], 4]
>>> queue = Queue()
>>> queue.waiting.resize(2)
>>> len(queue.waiting), len(queue.latest)
(2, 4)
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    Self,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from streamrec.compiled.records import Field, Float32, Record, zeros

T = TypeVar("T")


def raw(array: NDArray[Any]) -> NDArray[np.void]:
    """The same memory as opaque rows, which numpy copies many times faster than structured ones."""
    return array.view(f"V{array.dtype.itemsize}")


class Rows(Generic[T]):
    """An array of records or numbers that can grow, but not while a kernel is running on it.

    Compiled code sees a numpy array. Python has that as `array`. New rows are zero.
    """

    def __init__(self, element: Any, length: int = 0, **sizes: int) -> None:
        self._record: type[Record] | None = element if isinstance(element, type) else None
        assert not (self._record and any(self._record.declared())), "rows start at zero"
        dtype = self._record.sized(**sizes) if self._record else element.__metadata__[0]
        self.array = zeros(length, dtype)
        self._places: list[NDArray[np.intp]] = []  # where each `Tables` notes its address

    def __len__(self) -> int:
        return len(self.array)

    @overload
    def __getitem__(self, at: int | np.integer) -> T: ...

    @overload
    def __getitem__(self, at: slice) -> Self: ...  # in compiled code only

    def __getitem__(self, at: Any) -> Any:
        return self._record.over(self.array[at, ...]) if self._record else self.array.item(at)

    def __setitem__(self, at: int | np.integer, value: T) -> None:
        self.array[at] = value.array if isinstance(value, Record) else value

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_places": []}

    def column(self, *path: object) -> NDArray[Any]:
        """A view of one field of every row, as in `slots.column(Slot.time)`."""
        view = self.array
        for field in path:
            assert isinstance(field, Field)
            view = view[field.name]
        return view

    def reserve(self, rows: int) -> None:
        if rows > len(self.array):
            self.resize(grown(len(self.array), rows))

    def resize(self, rows: int) -> None:
        larger = zeros(rows, self.array.dtype)
        raw(larger)[: len(self.array)] = raw(self.array)
        self.replace(larger)

    def replace(self, array: NDArray[Any]) -> None:
        place = array.ctypes.data, len(array)
        # Kept alive, so that an interruption here leaves no kernel with freed memory.
        self._both = self.array, array
        for noted in self._places:
            noted[:] = place
        self.array = array
        del self._both


def grown(room: int, needed: int) -> int:
    """Room that at least doubles, so that growing costs a constant for each row."""
    return max(needed + needed // 4, 2 * room)


Singles = Rows[Float32]


class Tables:
    """Subclasses declare fields that are `Record`s, `Rows` or other `Tables`.

    A field that is not given is made new, `Annotated[Rows[...], 4]` with four rows. None is ever
    replaced.
    """

    _hints: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        cls._hints = {name: hints[name] for name in cls.__annotations__}

    def __init__(self, **given: "Record | Rows[Any] | Tables") -> None:
        fields = {
            name: given.pop(name) if name in given else _new_field(hint)
            for name, hint in self._hints.items()
        }
        assert not given, f"{type(self).__name__} has no field {[*given]}"
        self.__setstate__(fields)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hints}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._places = np.zeros((len(fields), 2), np.intp)  # each field's address and length
        self._address: int = self._places.ctypes.data
        for place, field in zip(self._places, fields.values(), strict=True):
            if isinstance(field, Tables):
                place[0] = field._address
            else:
                place[:] = field.array.ctypes.data, field.array.size
            if isinstance(field, Rows):
                field._places.append(place)
        self._numba_type_ = _TablesType(tuple((name, _kind(one)) for name, one in fields.items()))

    def entry(self, kernel: Callable[..., T], *examples: object) -> Callable[..., T]:
        """`kernel` for these tables and arguments like `examples`, with no dispatch at a call."""
        signature = (self._numba_type_, *map(numba.typeof, examples))
        compiled: Callable[..., T] = kernel.compile(signature)  # type: ignore[attr-defined]
        return compiled


def _new_field(hint: Any) -> Any:
    hint, length = get_args(hint) if get_origin(hint) is Annotated else (hint, 0)
    return Rows(get_args(hint)[0], length) if get_origin(hint) is Rows else hint()


def _kind(field: "Record | Rows[Any] | Tables") -> Any:
    if isinstance(field, Tables):
        return field._numba_type_
    element = numba.from_dtype(field.array.dtype)
    return types.Array(element, 1, "C") if isinstance(field, Rows) else element


class _TablesType(types.Type):  # type: ignore[misc]
    def __init__(self, kinds: tuple[tuple[str, Any], ...]) -> None:
        self.kinds = dict(kinds)
        # The name becomes part of each compiled symbol, where it must tell layouts apart:
        # numba's own name for a record is a counter, which two processes can both reach.
        layout = ";".join(f"{name}:{kind.name}" for name, kind in kinds)
        super().__init__(f"Tables{hashlib.sha256(layout.encode()).hexdigest()[:16]}")


register_model(_TablesType)(models.OpaqueModel)


def _unbox(_: _TablesType, tables: Any, c: Any) -> Any:
    number = c.pyapi.object_getattr_string(tables, "_address")
    address = c.pyapi.long_as_voidptr(number)
    c.pyapi.decref(number)
    return NativeValue(address, is_error=c.pyapi.c_api_error())


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _TablesType

    def generic_resolve(self, tables: _TablesType, name: str) -> Any:
        return tables.kinds.get(name)


def _get_field(context: Any, builder: Any, tables: _TablesType, value: Any, name: str) -> Any:
    kind, position = tables.kinds[name], list(tables.kinds).index(name)
    places = builder.bitcast(value, cgutils.intp_t.as_pointer())
    address, length = (
        builder.load(builder.gep(places, [cgutils.intp_t(2 * position + part)])) for part in (0, 1)
    )
    for loaded in (address, length):  # lets the compiler keep them in registers across stores
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
    if not isinstance(kind, types.Array):
        return builder.inttoptr(address, context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    itemsize = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    data = builder.inttoptr(address, array.data.type)
    populate_array(array, data, [length], [itemsize], itemsize, meminfo=None)
    return array._getvalue()


unbox(_TablesType)(_unbox)
infer_getattr(_Fields)
lower_getattr_generic(_TablesType)(_get_field)
