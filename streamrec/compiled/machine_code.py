"""Making each kernel one self-contained piece of machine code.

numba would compile every step on its own too, and let all kernels call whichever copy of it the
process met first. The copies add in different orders, so results would depend on what had been
compiled or loaded before. Optimising a step only as part of a kernel is quicker as well.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _StepCode(JITCodeLibrary):  # type: ignore[misc]
    """Stays source for the linker, and is never run."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCode(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self.get_defined_functions():
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


class StepCompiler(Compiler):  # type: ignore[misc]
    code: type[Any] = _StepCode

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.code(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class KernelCompiler(StepCompiler):
    code = _KernelCode
