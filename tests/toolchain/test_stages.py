"""A build follows its target."""

from dataclasses import replace

from simt.program import program_from_elf
from simt.target.addresses import ARGS_BASE, ARRAYS_BASE
from simt.toolchain import compile_text, stages
from tests.toolchain.built import MACHINE, MAIN, words


def test_a_recipe_can_put_a_stage_between_two_others(monkeypatch):
    def patch(_, objects):
        return {source: code.replace(b"OLD!", b"NEW!") for source, code in objects.items()}

    monkeypatch.setitem(stages.STAGES, "patch", patch)
    patching = replace(MACHINE, recipe=replace(MACHINE.recipe, stages=("compile", "patch", "link")))
    text = 'char word[] = "OLD!";' + MAIN
    assert words(compile_text(text, ".c", MACHINE), "word") == [int.from_bytes(b"OLD!", "little")]
    assert words(compile_text(text, ".c", patching), "word") == [int.from_bytes(b"NEW!", "little")]


def test_the_sdk_takes_its_addresses_from_the_target():
    text = "#include <simt.h>\nunsigned map[] = {SMEM_BASE, SIMT_STACK_TOP, SIMT_ARGS_BASE};" + MAIN
    assert words(compile_text(text, ".c", MACHINE), "map", 3) == [0xFF000000, 0xFF000000, 0x9FFF0000]
    moved = replace(MACHINE, address_macros={**MACHINE.address_macros, "__SIMT_SHARED_BASE": "0x1000"})
    assert words(compile_text(text, ".c", moved), "map") == [0x1000]


def test_a_source_that_includes_nothing_keeps_the_sdks_names_for_itself():
    assert words(compile_text("int SMEM_BASE = 7;" + MAIN, ".c", MACHINE), "SMEM_BASE") == [7]


def test_the_link_script_agrees_with_the_address_map():
    program = program_from_elf(compile_text(MAIN, ".c", MACHINE), "test")
    assert (program.resolve(".args"), program.resolve(".operand.a")) == (ARGS_BASE, ARRAYS_BASE)
