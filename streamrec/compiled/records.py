"""Records: rows of named numbers, declared once for numpy, numba and mypy.

>>> class Point(Record):
...     x: Float64 = 1.5
...     counts: Annotated[Int32s, (2,)]
>>> point = Point()
>>> point.x += 1
>>> point.x, point.counts.tolist(), Point.dtype.itemsize
(2.5, [0, 0], 16)

Compiled code sees the same attributes, on numba's own record type.
"""

import struct
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Self, get_type_hints

import numpy as np
from numpy.typing import NDArray

Flag = Annotated[bool, "?"]
UInt8 = Annotated[int, "u1"]
Int16 = Annotated[int, "i2"]
Int32 = Annotated[int, "i4"]
Int64 = Annotated[int, "i8"]
Float32 = Annotated[float, "f4"]
Float64 = Annotated[float, "f8"]
# An array's shape follows in the annotation. A text in it names a size that is given later.
Int32s = Annotated[NDArray[np.int32], "i4"]
Float32s = Annotated[NDArray[np.float32], "f4"]
Float64s = Annotated[NDArray[np.float64], "f8"]

CACHE_LINE = 64
_STRUCT_CODES = {"|b1": "?", "|u1": "B", "<i2": "h", "<i4": "i", "<i8": "q", "<f4": "f", "<f8": "d"}


def zeros(shape: int | tuple[()], dtype: Any) -> NDArray[Any]:
    """Like `np.zeros`, starting on a cache line so that vector loads do not straddle two."""
    size = np.dtype(dtype).itemsize * (1 if isinstance(shape, tuple) else shape)
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    array: NDArray[Any] = memory[start : start + size].view(dtype).reshape(shape)
    return array


class Field:
    """What `SomeRecord.name` is at run time. mypy checks its spelling, and takes it for a value."""

    def __init__(self, name: str, hint: Any, initial: Any) -> None:
        self.name, self.initial = name, initial
        self.nested: type[Record] | None = hint if isinstance(hint, type) else None
        self._number, self._shape = (*getattr(hint, "__metadata__", [None]), ())[:2]

    def format(self, sizes: dict[str, int]) -> Any:
        if self.nested:
            return self.nested.sized(**sizes)
        return self._number, tuple(
            sizes.get(n, 0) if isinstance(n, str) else n for n in self._shape
        )

    def __get__(self, record: "Record | None", _: type) -> Any:
        if record is None:
            return self
        view = record.array[self.name]
        return self.nested.over(view) if self.nested else view if view.ndim else view.item()

    def __set__(self, record: "Record", value: Any) -> None:
        record.array[self.name] = value


class Record:
    """Fields lie in the order declared, with no gaps. A value is the field's initial one."""

    fields: ClassVar[dict[str, Field]]
    dtype: ClassVar[np.dtype[Any]]
    _multiple: ClassVar[int]
    array: NDArray[Any]  # the record's memory, of shape ()

    def __init_subclass__(cls, padded_to: int = 1) -> None:
        hints = get_type_hints(cls, include_extras=True)
        cls.fields = {
            name: Field(name, hints[name], vars(cls).get(name, 0)) for name in cls.__annotations__
        }
        for name, field in cls.fields.items():
            setattr(cls, name, field)
        cls._multiple = padded_to
        cls.dtype = cls.sized()

    def __init__(self, **sizes: int) -> None:
        self.array = zeros((), self.sized(**sizes))
        self.reset()

    @classmethod
    def sized(cls, **sizes: int) -> np.dtype[Any]:
        formats = [field.format(sizes) for field in cls.fields.values()]
        size = sum(np.dtype(one).itemsize for one in formats)
        layout: Any = {
            "names": [*cls.fields],
            "formats": formats,
            "itemsize": size + -size % cls._multiple,
        }
        dtype: np.dtype[Any] = np.dtype(layout)
        return dtype

    @classmethod
    def over(cls, memory: NDArray[Any]) -> Self:
        record = cls.__new__(cls)
        record.array = memory
        return record

    @classmethod
    def declared(cls) -> Iterator[Any]:
        """Each field's initial value as it was written, with those of nested records in place."""
        for field in cls.fields.values():
            yield from field.nested.declared() if field.nested else [field.initial]

    @classmethod
    def packing(cls, *fields: Any) -> struct.Struct:
        """Reads or writes these fields, in their order, several times faster than numpy does."""
        code, end = "=", 0
        for field in fields:
            kind, offset = (cls.dtype.fields or {})[field.name][:2]
            code += "x" * (offset - end) + _STRUCT_CODES[kind.str]
            end = offset + kind.itemsize
        return struct.Struct(code)

    def reset(self) -> None:
        for name, field in self.fields.items():
            if field.nested:
                getattr(self, name).reset()
            else:
                self.array[name] = field.initial

    def memory(self) -> memoryview:
        """For a `packing` to read or write."""
        return self.array.reshape(1).view(np.uint8).data

    def numbers(self) -> NDArray[np.float64]:
        """A flat view of a record that holds nothing but `Float64`s."""
        return self.array.reshape(1).view(np.float64)


def from_declared(kind: type[Record], pick: Callable[[Any], float]) -> NDArray[np.float64]:
    """One number for each field, from what its declaration says."""
    return np.array([pick(declared) for declared in kind.declared()], np.float64)
