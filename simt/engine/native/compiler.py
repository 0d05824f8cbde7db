"""Translates the engine's functions to LLVM IR, for `linking` to make one program of.

`numba.njit` optimises every function again inside each of its callers, which takes minutes at this size.
Here numba only translates each function, once, with the signature that its annotations give,
and LLVM optimises the linked whole. All use of numba's private compiler interface is in this file.
"""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from numba.core import cgutils, codegen, compiler, registry, types
from numba.core.typing import templates
from numba.extending import lower_builtin

from simt.engine.native.types import numba_type

P = ParamSpec("P")
R = TypeVar("R")
Builder = Any  # llvmlite's IRBuilder, which has no annotations


class _Callable:
    """Stands for a function in compiled code, where a call of it emits `lower`'s instructions."""

    def __init__(self, function: Any, lower: Callable[..., Any], skipped_parameters: int = 0) -> None:
        self.function, self.lower = function, lower
        self.__name__ = f"{function.__module__}.{function.__name__}"
        python = inspect.signature(function)
        parameters = list(python.parameters.values())[skipped_parameters:]
        self.signature = numba_type(python.return_annotation)(*(numba_type(p.annotation) for p in parameters))
        template = templates.make_concrete_template(self.__name__, self, [self.signature])
        self._numba_type_ = types.Function(template)
        lower_builtin(self, *self.signature.args)(lower)

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.__name__} can only be called from compiled code")


def primitive(emit: Callable[Concatenate[Builder, P], R]) -> Callable[P, R]:
    """Declare an operation by the LLVM instructions that `emit` builds from its operands."""

    def lower(context: Any, builder: Builder, signature: Any, arguments: Any) -> Any:
        return cast(Any, emit)(builder, *arguments)

    return cast(Callable[P, R], _Callable(emit, lower, skipped_parameters=1))


_declared: dict[str, tuple[_Callable, str]] = {}  # by name, each function and its LLVM attribute
_called: dict[_Callable, str] = {}  # the same for those that the function in translation calls


def emit_call(context: Any, builder: Builder, symbol: str, signature: Any, arguments: Any) -> Any:
    convention = context.call_conv
    shape = convention.get_function_type(signature.return_type, signature.args)
    callee = cgutils.get_or_insert_function(builder.module, shape, symbol)
    # numba's own call would first clear these two places, which costs a store each on the hot path.
    with builder.goto_entry_block():
        result, exception = (builder.alloca(pointer.pointee) for pointer in shape.args[:2])
    packed = context.get_arg_packer(signature.args).as_arguments(builder, arguments)
    builder.call(callee, [result, exception, *packed])  # the status is dropped: engine code raises nothing
    return context.get_returned_value(builder, signature.return_type, builder.load(result))


def _declare(function: Callable[P, R], attribute: str) -> Callable[P, R]:
    def lower(context: Any, builder: Builder, signature: Any, arguments: Any) -> Any:
        _called[declared] = attribute
        return emit_call(context, builder, declared.__name__, signature, arguments)

    declared = _Callable(function, lower)
    _declared[declared.__name__] = declared, attribute
    return cast(Callable[P, R], declared)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """An engine function that is small or on the hot path: it is copied into its callers."""
    return _declare(function, "alwaysinline")


def outlined(function: Callable[P, R]) -> Callable[P, R]:
    """An engine function that is large: it stays a call."""
    return _declare(function, "noinline")


def rare(function: Callable[P, R]) -> Callable[P, R]:
    """An engine function that a plain run seldom calls: its callers keep it out of their way."""
    return _declare(function, "noinline cold")


class _Collector(codegen.JITCodeLibrary):
    """A numba code library that gathers IR and compiles nothing."""

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalized = True


def _translate(declared: _Callable, attribute: str) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt = False
    flags.error_model = "numpy"
    target = registry.cpu_target
    library = _Collector(target.target_context.codegen(), declared.__name__)
    result = compiler.compile_extra(
        target.typing_context,
        target.target_context,
        declared.function,
        declared.signature.args,
        declared.signature.return_type,
        flags,
        {},
        library,
    )
    library._ensure_finalized()
    function = library.get_function(result.fndesc.mangled_name)
    function.name = declared.__name__
    for word in attribute.split():
        function.add_function_attribute(word)
    return library._final_module


def translate(name: str) -> tuple[Any, list[str]]:
    """A function's LLVM module, and the names of the engine functions that it calls."""
    _called.clear()
    return _translate(*_declared[name]), [callee.__name__ for callee in _called]


def attributes_of(name: str) -> str:
    return _declared[name][1]
