"""Reads LLVM's machine IR, printed while it is still in SSA form and its registers are virtual."""

import re
import struct
from collections.abc import Iterator, Sequence
from itertools import count

from simt.toolchain.backend import code
from simt.toolchain.backend.code import (
    FIRST_FLOAT,
    RA,
    SP,
    VIRTUAL,
    ZERO,
    Assembly,
    BasicBlock,
    Immediate,
    MachineFunction,
    MachineOp,
    StackObject,
    StackOffset,
)
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.muon_ir import HIDDEN_CONSTANT
from simt.toolchain.backend.places import DebugMetadata, refusal, unquote

_STACK_ALIGNMENT = 16
_LOCALS = "locals"  # the object that holds a function's variables
_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_STATEMENT = re.compile(r"(?:([^=]*?) = )?(?:[a-z-]+ )*([A-Z]\w*) ?(.*)")
_OPERAND = re.compile(r'(?:"[^"]*"|[^,"])+')
_REGISTER = re.compile(r"(?:[a-z-]+ )*(?:%(\d+)|\$([xf])(\d+))")
_SLOT = re.compile(r"%((?:fixed-)?stack\.\d+)")
_SYMBOL = re.compile(rf"(?:target-flags\(riscv-(\w+)\) )?([@&]|%const\.)({_NAME})(?: ([+-]) (\d+))?")
_FLOAT_OP = re.compile(r"f[a-z]+(\.(s|h|w|wu|x))+")
_PLACEHOLDER = re.compile(r"\$\$|\$(\d+)|\$\{(\d*)(?::(\w+))?\}|[{}]")
_NO_CODE = ("successors:", "liveins:", "DBG_", "LIFETIME_", "MEMBARRIER", "CFI_", "FAKE_USE", "...")
_PLAIN_TEXT = {"UNIMP": "unimp", "EBREAK": "unimp", "FENCE": "fence", "FENCE_TSO": "fence"}
# The kinds of an inline assembly operand, in the low bits of the number that comes before it.
_USE, _DEFINITION, _EARLY_DEFINITION, _CLOBBER, _CONSTANT, _MEMORY = range(1, 7)


def read_functions(text: str, core: CoreModel) -> Iterator[MachineFunction]:
    module, *functions = re.split(r"^---\n(?=name:)", text, flags=re.MULTILINE)
    places, serials = DebugMetadata(module), count()
    private = set(re.findall(rf"^  @({_NAME}) = private ", module, re.MULTILINE))
    private |= set(re.findall(rf"^  define private [^@]*@({_NAME})", module, re.MULTILINE))
    headings = dict(re.findall(rf"^  define [^@]*@({_NAME})(.*)", module, re.MULTILINE))
    headings = {unquote(name): heading for name, heading in headings.items()}
    for serial, listing in enumerate(functions):
        name = listing.partition("\n")[0].removeprefix("name:").strip().strip("'\"")
        function = MachineFunction(name, serial, places.of_statement(headings.get(name, "")))
        _Reader(function, core, places, private, serials).read(listing)
        yield function


class _Reader:
    def __init__(
        self,
        function: MachineFunction,
        core: CoreModel,
        places: DebugMetadata,
        private: set[str],
        serials: Iterator[int],
    ) -> None:
        self._function, self._core, self._places = function, core, places
        self._private, self._serials = private, serials
        self._blocks: dict[str, BasicBlock] = {}
        self._aligned: dict[str, int] = {}  # the address of each object that the stack cannot align
        self._locals: dict[str, int] = {}  # where each variable is among them
        self._into: list[MachineOp] = []
        self._place = function.place

    def read(self, listing: str) -> None:
        function = self._function
        heading, _, body = listing.partition("\nbody:")
        if re.search(r"isFrameAddressTaken: +true", heading):
            raise refusal("__builtin_frame_address", function.place, "take the address of a variable")
        classes = re.findall(r"id: (\d+), class: (\w+)", heading)
        function.floats = {VIRTUAL + int(number) for number, kind in classes if kind.startswith("fpr")}
        function.last_register = VIRTUAL + max((int(number) for number, _ in classes), default=0)
        _, *parts = re.split(r"^  bb\.(\d+).*:\n", body, flags=re.MULTILINE)
        self._blocks = {number: function.new_block() for number in parts[::2]}
        self._into = function.blocks[0].instructions
        self._read_stack(heading)
        self._read_constants(heading)
        for block, lines in zip(function.blocks, parts[1::2], strict=True):
            self._into, falls_through = block.instructions, "successors: %" in lines
            for line in map(str.strip, lines.splitlines()):
                if line and not line.startswith(_NO_CODE):
                    self._read_statement(block, line)
                    falls_through &= not line.startswith("PseudoBR ")
            if falls_through and not (block.branch and _one_successor(lines)):
                block.successors.append(function.blocks[block.number + 1])
            if len(set(block.successors)) == 1:
                block.branch, block.successors = None, block.successors[:1]

    def _read_stack(self, heading: str) -> None:
        function, local = self._function, {}
        for entry in _entries(heading, "fixedStack"):
            size, alignment, offset = (int(entry[key]) for key in ("size", "alignment", "offset"))
            function.objects[f"fixed-stack.{entry['id']}"] = StackObject(size, alignment, offset)
        for entry in _entries(heading, "stack"):
            if "size" not in entry:
                function.moves_sp = True
            elif "local-offset" in entry:
                local[f"stack.{entry['id']}"] = int(entry["local-offset"]), int(entry["alignment"])
            else:
                self._add_object(f"stack.{entry['id']}", int(entry["size"]), int(entry["alignment"]))
        # In a large frame, LLVM reaches one variable from the address of another. So its layout is kept.
        if local:
            alignment = max(alignment for _, alignment in local.values())
            lowest = min(offset for offset, _ in local.values())
            size = -lowest + lowest % alignment
            self._add_object(_LOCALS, size, alignment)
            self._locals = {name: size + offset for name, (offset, _) in local.items()}

    def _add_object(self, name: str, size: int, alignment: int) -> None:
        if alignment <= _STACK_ALIGNMENT:
            self._function.objects[name] = StackObject(size, alignment)
            return
        self._function.objects[name] = StackObject(size + alignment, _STACK_ALIGNMENT)
        inside = self._compute("addi", [SP], StackOffset(name, alignment - 1))
        self._aligned[name] = self._compute("and", [inside, self._compute("li", [], -alignment)])

    def _read_constants(self, heading: str) -> None:
        for number, value in re.findall(r"- id: +(\d+)\n +value: +'?(.*?)'?\n", heading):
            kind, _, digits = value.partition(" ")
            if kind in ("i32", "i64"):
                directive = f".{int(kind[1:]) // 8}byte {digits}"
            elif kind == "float":  # in hexadecimal, LLVM spells it as the double of the same value
                is_hex = digits.startswith("0x")
                exact = (
                    struct.unpack(">d", int(digits, 16).to_bytes(8, "big"))[0] if is_hex else float(digits)
                )
                directive = f".4byte 0x{struct.pack('>f', exact).hex()}"
            elif table := re.fullmatch(r'\[\d+ x i8\] c(".*")', value):
                values = unquote(table[1]).encode(errors="surrogateescape")
                directive = ".byte " + ", ".join(map(str, values))
            else:
                raise refusal(f"the constant {value}", self._function.place)
            self._function.constants[self._constant_label(number)] = directive

    def _constant_label(self, number: str) -> str:
        return f".Lconstant_{self._function.serial}_{number}"

    def _read_statement(self, block: BasicBlock, line: str) -> None:
        template = re.match(rf"INLINEASM &({_NAME}?)", line)
        if template:
            line = "INLINEASM " + re.sub(r"/\*.*?\*/", "", line[template.end() :])
        line, _, memory = line.partition(" :: ")
        line, _, location = line.partition(" debug-location ")
        self._place = self._places.at(location.strip()) or self._place
        statement = _STATEMENT.fullmatch(line.rstrip(", "))
        if statement is None:
            raise refusal(f"the machine statement '{line}'", self._place)
        name = statement[2]
        operands = [operand for each in _OPERAND.findall(statement[3]) if (operand := each.strip())]
        outputs = _registers((statement[1] or "").split(", "))
        if template:
            self._read_assembly(unquote(template[1]), operands[1:])
        elif name.lower() in code.OPPOSITE_BRANCH:
            block.branch = MachineOp(name.lower(), [], _registers(operands), place=self._place)
            block.successors.append(self._block(operands[2]))
        elif name == "PseudoBR":
            block.successors.append(self._block(operands[0]))
        elif name == "PHI":
            self._add("phi", outputs, _registers(operands)).sources = [*map(self._block, operands[1::2])]
        elif name == "PseudoRET":
            self._add("ret", [], _implicit(operands, "implicit"))
        elif name.startswith("PseudoCALL"):
            pointer = _registers(operands[:1])
            target = None if pointer else self._immediate(operands[0])
            self._add(
                "call", _implicit(operands, "implicit-def"), pointer + _implicit(operands, "implicit"), target
            )
        elif name.startswith("ADJCALLSTACK"):
            self._make_room(int(operands[0]), is_before=name.endswith("DOWN"))
        else:
            explicit = [operand for operand in operands if not operand.startswith("implicit")]
            self._read_operation(name, outputs, explicit, memory)

    def _read_operation(self, name: str, outputs: list[int], operands: Sequence[str], memory: str) -> None:
        op, inputs = name.lower().removesuffix("_inx").replace("_", "."), _registers(operands)
        if name in ("COPY", "INSERT_SUBREG", "SUBREG_TO_REG"):
            self._add("mv", outputs, inputs[-1:])
            return
        if name == "IMPLICIT_DEF":  # any value will do, but lanes must agree on it
            self._add("mv", outputs, [ZERO])
            return
        if name in _PLAIN_TEXT:
            self._add("asm", [], []).assembly = Assembly(_PLAIN_TEXT[name])
            return
        is_access = op in code.LOADS or op in code.STORES
        is_plain = op in code.REGISTER_OPS or op in code.IMMEDIATE_OPS or _FLOAT_OP.fullmatch(op)
        if not (is_access or is_plain or name in ("LUI", "PseudoMovAddr", "PseudoMovImm", "CSRRS")):
            raise refusal(f"the machine instruction {name}", self._place)
        immediates = [self._immediate(operand) for operand in operands if not _REGISTER.match(operand)]
        value = immediates[-1] if immediates else None
        if immediates and isinstance(immediates[0], StackOffset):
            base, value = self._on_stack(immediates[0].name, int(operands[-1]))
            inputs.append(base)
        if name == "LUI" and isinstance(value, int):
            self._add("li", outputs, [], code.wrap(value << 12))
        elif name.startswith("PseudoMov"):
            self._add("li", outputs, [], self._immediate(re.sub(r"^target-flags\S* ", "", operands[-1])))
        elif name == "CSRRS":
            self._add("asm", outputs, inputs).assembly = Assembly(f"csrrs {{o[0]}}, {value}, {{i[0]}}")
        elif is_access and self._core.is_muon and not memory:
            raise refusal("an access whose address space is unknown", self._place)
        else:
            self._add(op, outputs, inputs, value).is_shared = "addrspace 1" in memory

    def _make_room(self, size: int, is_before: bool) -> None:
        """For the arguments that a call takes on the stack."""
        size += -size % _STACK_ALIGNMENT
        if not self._function.moves_sp:
            self._function.outgoing_bytes = max(self._function.outgoing_bytes, size)
        elif size:
            self._add("add", [SP], [SP, self._compute("li", [], -size if is_before else size)])

    def _read_assembly(self, template: str, operands: Sequence[str]) -> None:
        outputs: list[int] = []
        inputs: list[int] = []
        output_of: dict[int, int] = {}
        early, tied = [], []
        spellings: list[str] = []
        rest = [operand for operand in operands if not operand.startswith("!")]
        while rest and rest[0].isdigit():
            flags = int(rest[0])
            kind, length = flags & 7, flags >> 3 & 0x1FFF
            group, rest = rest[1 : 1 + length], rest[1 + length :]
            registers = _registers(group)
            if kind in (_USE, _DEFINITION, _EARLY_DEFINITION) and len(registers) != 1:
                raise refusal("inline assembly with an operand that is not one register", self._place)
            if kind == _USE:
                if flags >> 31:
                    tied.append((output_of[flags >> 16 & 0x7FFF], len(inputs)))
                spellings.append(f"{{i[{len(inputs)}]}}")
                inputs += registers
            elif kind == _CONSTANT:
                spellings.append(str(self._immediate(group[0])))
            elif kind == _MEMORY:
                base, offset = self._address(group)
                spellings.append(f"{offset}({{i[{len(inputs)}]}})")
                inputs.append(base)
            else:
                early += [len(outputs)] * (kind != _DEFINITION and bool(registers))
                output_of[len(spellings)] = len(outputs)
                spellings.append(f"{{o[{len(outputs)}]}}")
                outputs += registers
        text = self._fill(template, spellings)
        self._add("asm", outputs, inputs).assembly = Assembly(text, tuple(early), tuple(tied))

    def _fill(self, template: str, spellings: Sequence[str]) -> str:
        serial = next(self._serials)

        def spell(found: re.Match[str]) -> str:
            number, modifier = found[1] or found[2], found[3]
            if modifier == "uid":
                return str(serial)
            if not number:
                return {"$$": "$", "{": "{{", "}": "}}"}.get(found[0], "")
            spelling = spellings[int(number)]
            if modifier == "i":
                return "" if "{" in spelling else "i"
            if modifier == "n" and re.fullmatch(r"-?\d+", spelling):
                return str(-int(spelling))
            if modifier not in (None, "z", "c"):
                raise refusal(f"the operand modifier '{modifier}' of inline assembly", self._place)
            return "zero" if modifier == "z" and spelling == "0" else spelling

        return _PLACEHOLDER.sub(spell, template)

    def _address(self, group: Sequence[str]) -> tuple[int, Immediate]:
        """The register and the offset of a memory operand of inline assembly."""
        if slot := _SLOT.match(group[0]):
            base, offset = self._on_stack(slot[1], int(group[1]))
            return self._compute("addi", [base], offset), 0
        return _registers(group)[0], self._immediate(group[1])

    def _on_stack(self, name: str, offset: int) -> tuple[int, Immediate]:
        if name in self._locals:
            name, offset = _LOCALS, self._locals[name] + offset
        if name not in self._aligned:
            return SP, StackOffset(name, offset)
        if self._core.fits(offset):
            return self._aligned[name], offset
        return self._compute("add", [self._aligned[name], self._compute("li", [], offset)]), 0

    def _immediate(self, operand: str) -> Immediate:
        if re.fullmatch(r"-?\d+", operand):
            return int(operand)
        if slot := _SLOT.match(operand):
            return StackOffset(slot[1])
        symbol = _SYMBOL.fullmatch(operand)
        if symbol is None or symbol[1] not in (None, "hi", "lo", "call"):
            raise refusal(f"the machine operand '{operand}'", self._place)
        part, sigil, name, offset = (
            symbol[1],
            symbol[2],
            symbol[3],
            int((symbol[4] or "") + (symbol[5] or "0")),
        )
        if part == "hi" and self._core.is_muon:  # there the low part holds the whole address
            return 0
        if name.startswith(HIDDEN_CONSTANT):
            return int(name.removeprefix(HIDDEN_CONSTANT), 16) + offset
        label = self._constant_label(name) if sigil == "%const." else unquote(name).removeprefix("\1")
        label = (".L" if name in self._private else "") + label
        is_plain = re.fullmatch(r"[\w.$]+", label, re.ASCII) and label not in self._core.numbers
        value = (label if is_plain else f'"{label}"') + f"{offset:+}" * bool(offset)
        return f"%{part}({value})" if part in ("hi", "lo") and not self._core.is_muon else value

    def _block(self, operand: str) -> BasicBlock:
        return self._blocks[operand.split(".")[1]]

    def _add(
        self, op: str, outputs: list[int], inputs: list[int], immediate: Immediate | None = None
    ) -> MachineOp:
        self._into.append(MachineOp(op, outputs, inputs, immediate, self._place))
        return self._into[-1]

    def _compute(self, op: str, inputs: list[int], immediate: Immediate | None = None) -> int:
        return self._function.compute(self._into, op, inputs, immediate, self._place)


def _entries(heading: str, title: str) -> Iterator[dict[str, str]]:
    """The entries of one of the lists in a function's heading."""
    for listing in re.findall(rf"^{title}:(.*?)^(?=\w)", heading, re.MULTILINE | re.DOTALL):
        for entry in re.findall(r"\{(.*?)\}", listing, re.DOTALL):
            yield dict(re.findall(r"([\w-]+): +([^,\s]+)", entry))


def _one_successor(lines: str) -> bool:
    return lines.partition("successors:")[2].partition("\n")[0].count("%bb.") == 1


def _registers(operands: Sequence[str]) -> list[int]:
    return [
        VIRTUAL + int(found[1]) if found[1] else int(found[3]) + FIRST_FLOAT * (found[2] == "f")
        for operand in operands
        if (found := _REGISTER.match(operand))
    ]


def _implicit(operands: Sequence[str], role: str) -> list[int]:
    """The registers in which a call or a return passes values."""
    named = [operand for operand in operands if operand.split()[0] == role and " undef " not in operand]
    return [register for register in _registers(named) if register not in (RA, SP)]
