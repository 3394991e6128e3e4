"""Calling a whole table of functions from compiled code, with no cost for the table."""

from collections.abc import Callable, Mapping
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamrec.compiled.decorators import inlined_step


def call_each(functions: Mapping[str, Callable[[Any], float]]) -> Callable[[Any, Any], None]:
    """Makes `write(out, argument)`, which puts each function's result at its place in an array."""
    for name, function in functions.items():
        function.__name__ = function.__qualname__ = name  # compiled symbols must differ
        inlined_step(function)

    def write(typing: Any, out: Any, argument: Any) -> Any:
        kinds = [typing.resolve_value_type(function) for function in functions.values()]
        calls = [(kind, typing.resolve_function_type(kind, (argument,), {})) for kind in kinds]

        def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
            first = context.make_array(out)(context, builder, values[0]).data
            for at, (kind, signature) in enumerate(calls):
                result = context.get_function(kind, signature)(builder, values[1:])
                number = context.cast(builder, result, signature.return_type, out.dtype)
                builder.store(number, builder.gep(first, [cgutils.intp_t(at)]))

        return types.void(out, argument), emit

    compiled: Callable[[Any, Any], None] = intrinsic(write)
    return compiled
