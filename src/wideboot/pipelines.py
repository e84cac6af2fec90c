"""Two changes to how Numba compiles our functions. Other code that uses Numba is unaffected."""

from typing import Any

from numba.core import codegen, compiler


class _KernelCode(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """For Intel's CPUs, LLVM would fill only half of each AVX-512 register in loops."""
        for function in module.functions:
            if not function.is_declaration:
                set.add(function.attributes, '"prefer-vector-width"="512"')
        super().add_ir_module(module)


class _HelperCode(_KernelCode):
    def _optimize_final_module(self) -> None:
        """Leave that, and making machine code, to the kernels that take in a copy of it.

        Numba would do both for each helper, and again in each helper that calls it.
        """
        self._finalized = True  # only a finished library hands out that copy
        self._get_module_for_linking()
        self._finalized = False
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class KernelPipeline(compiler.Compiler):
    code = _KernelCode

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = self.code(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


class HelperPipeline(KernelPipeline):
    code = _HelperCode
