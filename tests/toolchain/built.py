from simt.program import program_from_elf
from simt.target.config import load_config
from simt.target.target import target_for

MACHINE = target_for(load_config())
MAIN = "int main() { return 0; }\n"


def words(elf, where, count=1):
    """What the loaded program holds at a symbol or section."""
    program = program_from_elf(elf, "test")
    address = program.resolve(where)
    [segment] = [segment for segment in program.segments if address in segment]
    data = segment.data.ljust(segment.size, b"\0")[address - segment.address :]
    return [int.from_bytes(data[4 * i : 4 * i + 4], "little") for i in range(count)]
