"""Rewrites LLVM IR so that the RV32 back end, which knows neither, keeps Muon's bf16 and shared space."""

import re

from simt.toolchain.backend.places import DebugMetadata, refusal

HIDDEN_CONSTANT = "__simt_bits_"

_STRING = re.compile(r'("[^"]*")')
_TO_BF16 = re.compile(r"  (%[-\w.$]+) = ([su]itofp|fptrunc) (?:[a-z]+ )*?(i\d+|float) (.*) to bfloat(.*)")
# With these, LLVM makes up constants of its own, as in x * (1.0 / y).
_REARRANGING = re.compile(r" (fast|reassoc|arcp|afn)(?= )")
_TO_WIDE = re.compile(r"^  %([-\w.$]+) = (fpto[su]i) bfloat (\S+) to i64(.*)", re.MULTILINE)
_THROUGH_FLOAT = r"  %wide.\1 = fpext bfloat \3 to float\4\n  %\1 = \2 float %wide.\1 to i64\4"
_SHARED_COPY = re.compile(r"@llvm\.(memcpy|memset)\.(?=(p0\.)?p1)")
_BY_ADDRESS = "make a shared pointer from a number, as in (__shared float *)0x400"
# What would come out wrong, with the cure.
_REFUSED = {
    r"[ (<\[]half[ ,>\])]": ("IEEE half precision", "Muon's 16-bit floats are bf16: use _Float16 or __bf16"),
    # LLVM expands these with constants of IEEE half.
    r"call .*@llvm\.(floor|ceil|trunc|round|roundeven|rint|nearbyint|powi|fpto[su]i\.sat|ldexp)\.\S*bf16": (
        "this function of a bf16",
        "convert the value to float first",
    ),
    r"= [su]itofp .*\bi(64|128) .* to bfloat": ("a wide integer as a bf16", "convert it to float first"),
    r"call .*@llvm\.memmove\.(p0\.)?p1": ("memmove in shared memory", "write the loop"),
    r"\baddrspacecast\b": ("a cast between shared and global pointers", _BY_ADDRESS),
    r"^@\S+ = [^=]*addrspace\(1\) (global|constant)": ("a variable in shared memory", _BY_ADDRESS),
}


def for_muon(module: str) -> str:
    """bf16 becomes half, for which Muon's instructions have the names."""
    bare = _STRING.sub('""', module)
    for pattern, (what, cure) in _REFUSED.items():
        if found := re.search(f"(?:{pattern}).*", bare, re.MULTILINE):
            raise refusal(what, DebugMetadata(module).of_statement(found[0]), cure)
    hidden: set[str] = set()
    module = _TO_WIDE.sub(_THROUGH_FLOAT, module)
    lines = [_as_half(line, hidden) if "bfloat" in line else line for line in module.splitlines()]
    lines += [f"@{HIDDEN_CONSTANT}{bits} = external dso_local global i8" for bits in sorted(hidden)]
    # The C library's functions would take a shared address for a global one.
    return _SHARED_COPY.sub(r"@llvm.\1.inline.", "\n".join([*lines, ""]))


def _as_half(line: str, hidden: set[str]) -> str:
    """LLVM must see no constant and no conversion that makes one, or it would fold them as IEEE half."""

    def hide(constant: re.Match[str]) -> str:
        if line.startswith("@") or constant[1] == "0000":
            return f"0xH{constant[1]}"
        hidden.add(constant[1])
        return f"bitcast (i16 ptrtoint (ptr @{HIDDEN_CONSTANT}{constant[1]} to i16) to half)"

    if conversion := _TO_BF16.fullmatch(line):
        return _opaque_conversion(*conversion.groups())
    parts = _STRING.split(line)
    for index in range(0, len(parts), 2):
        renamed = re.sub(r"(?<![%@\w.])bfloat\b", "half", parts[index])
        renamed = _REARRANGING.sub(lambda flag: " contract" * (flag[1] == "fast"), renamed)
        renamed = re.sub(r"(@llvm\.[\w.]*?)bf16(?=[.(])", r"\1f16", renamed)
        parts[index] = re.sub(r"\b0xR([0-9A-F]{4})", hide, renamed)
    return "".join(parts)


def _opaque_conversion(result: str, op: str, kind: str, value: str, metadata: str) -> str:
    source = {"sitofp": "w", "uitofp": "wu", "fptrunc": "s"}[op]
    widening = ""
    if kind not in ("i32", "float"):
        wide = f"%wide.{result[1:]}"
        widening = f"  {wide} = {'sext' if source == 'w' else 'zext'} {kind} {value} to i32{metadata}\n"
        kind, value = "i32", wide
    call = f'call half asm "fcvt.h.{source} $0, $1", "=r,r"({kind} {value}) nounwind memory(none)'
    return f"{widening}  {result} = {call}{metadata}"
