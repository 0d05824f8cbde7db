from simt.program import Program, Segment, Symbol
from simt.program.stages import StageMark, stage_marks, stage_names


def program_with(**labels):
    segments = (Segment(0x100, bytes(0x100), 0x100, True), Segment(0x200, b"", 0x100, False))
    marks = tuple((name, Symbol(address, 0, False)) for name, address in labels.items())
    return Program("test", 0x100, segments, b"", labels=marks)


def test_marks_at_one_address_keep_the_compilers_order():
    program = program_with(a_start_10=0x110, a_end_9=0x110, a_start_8=0x104, a_finish_11=0x120)
    assert stage_marks(program) == [
        StageMark(0x104, "a", True),
        StageMark(0x110, "a", False),
        StageMark(0x110, "a", True),
        StageMark(0x120, "a", False),
    ]


def test_a_stage_has_both_ends_and_lies_in_code():
    program = program_with(
        late_start_0=0x140,
        late_end_0=0x144,
        cold_start_start_1=0x104,
        cold_start_end_2=0x108,
        lonely_start_3=0x100,
        heap_start_0=0x200,
        heap_end_0=0x210,
        _start=0x100,
    )
    assert stage_names(program) == ["cold_start", "late"]
