"""Both forms of each conversion against NumPy's float16."""

import ctypes
import platform

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from simt.engine.native import halves
from simt.engine.native.types import WORDS

EVERY_HALF = np.arange(1 << 16, dtype=np.uint16)


@pytest.fixture(params=["host", "arithmetic"])
def convert(request, monkeypatch):
    """Applies a primitive to an array of words. The arithmetic form is built for the oldest CPU."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu = {"cpu": llvm.get_host_cpu_name(), "features": halves.host_features()}
    if request.param == "arithmetic":
        monkeypatch.setattr(halves, "_host_converts", lambda: False)
        cpu = {"cpu": "x86-64"} if platform.machine() == "x86_64" else {}

    def apply(primitive, words):
        module = ir.Module()
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [WORDS.as_pointer()]), "convert")
        builder = ir.IRBuilder(function.append_basic_block())
        place = function.args[0]
        builder.store(primitive.function(builder, builder.load(place, align=4)), place, align=4)
        builder.ret_void()
        target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True, **cpu)
        assert "hf2" not in (text := target.emit_assembly(llvm.parse_assembly(str(module))))
        assert "hfsf2" not in text
        with llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), target) as linker:
            linker.finalize_object()
            call = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(linker.get_function_address("convert"))
            result = words.astype(np.uint32)
            for address in range(result.ctypes.data, result.ctypes.data + result.nbytes, 32):
                call(address)
        return result

    return apply


def awkward_floats():
    """Every half, the points half-way between them and their neighbours, and random words."""
    exact = EVERY_HALF.view(np.float16).astype(np.float32).view(np.uint32)
    subnormal_ties = (np.arange(-2048, 2048, dtype=np.float32) * np.float32(2**-25)).view(np.uint32)
    random = np.random.default_rng(0).integers(1 << 32, size=1 << 15, dtype=np.uint32)
    ties = np.concatenate([exact + 0x1000, subnormal_ties])
    return np.concatenate([exact, ties - 1, ties, ties + 1, random])


def narrowed(words):
    with np.errstate(all="ignore"):
        return words.view(np.float32).astype(np.float16)


def assert_same_floats(words, expected):
    is_nan = np.isnan(expected)
    assert np.array_equal(np.isnan(words.view(np.float32)), is_nan)
    assert np.array_equal(words[~is_nan], expected[~is_nan].astype(np.float32).view(np.uint32))


def test_every_half_widens_exactly(convert):
    words = EVERY_HALF.astype(np.uint32) | 0xABCD0000
    assert_same_floats(convert(halves.half_to_float, words), EVERY_HALF.view(np.float16))


def test_rounding_is_to_nearest_even(convert):
    words = awkward_floats()
    assert_same_floats(convert(halves.round_to_half, words), narrowed(words))


def test_narrowing_gives_the_bits_and_one_nan(convert):
    words = awkward_floats()
    expected = np.where(np.isnan(narrowed(words)), 0x7E00, narrowed(words).view(np.uint16))
    assert np.array_equal(convert(halves.float_to_half, words), expected)
