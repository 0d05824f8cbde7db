"""A fault is placed at the user's own line."""

from tests.helpers.programs import run_c


def test_a_fault_in_inlined_sdk_code_names_the_calling_line():
    message = run_c("int main() {\n  vx_join(1);\n}", status="fault").outcome.message
    assert ".c:3)" in message


def test_an_address_outside_the_program_has_no_line():
    message = run_c("int (*volatile f)(); int main() { return f(); }", status="fault").outcome.message
    assert "PC 0x00000000:" in message


def test_a_compilers_trap_is_called_a_trap():
    message = run_c("int main() { __builtin_trap(); }", status="fault").outcome.message
    assert message.startswith("the program reached a trap")
