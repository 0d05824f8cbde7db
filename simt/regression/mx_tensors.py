"""Which of Cyclotron's golden tensors each of its MX programs must reproduce."""

import re
from pathlib import Path

ADDRESS = 0x4000_0000  # at which they leave C
_GEMM = re.compile(
    r"mxgemm\.(fp[468])\.(?:singletile\.tm(\d+)tn(\d+)tk(\d+)|m(\d+)n(\d+)k(\d+)\.\w+)\.(\w+)\.soc\.elf"
)
_QUANTIZED = {"fp8": "fp8out", "fp6": "projout", "fp4": "fp4out"}
_OTHERS = {
    "requant.soc.elf": "fp8.m64n64k64.fp8out",
    "mxgemm.simt_contention.soc.elf": "fp8.m64n64k512.fullout",
}


def golden_tensor(program: Path) -> Path | None:
    """Where it should be; None if the program's name does not say which it is."""
    name = _OTHERS.get(program.name)
    if match := _GEMM.fullmatch(program.name):
        format, m, n, k, output = filter(None, match.groups())
        name = f"{format}.m{m}n{n}k{k}.{output if output == 'fullout' else _QUANTIZED[format]}"
    return program.resolve().parent.parent / "golden-tensors" / f"C_out.mxgemm.{name}.bin" if name else None
