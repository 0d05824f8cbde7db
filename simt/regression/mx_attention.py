"""Inputs and a verdict for Radiance's MX attention kernels, which come with neither."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from simt.results.run import Run
from simt.support.arrays import dtype_of

_OUTPUT, _MARKS = 0x4004_0000, 0x4005_0000
_QUERIES, _GROUP = 64, 32
_TILES = 6
_STEADY = 2, 5  # the tiles before these warm the caches, and the last loads nothing for another
# Of O, in the Frobenius norm. The unit's arithmetic takes about half; their corrupt tiles are off by 85 %.
MOST_ERROR = 0.2

Matrix = npt.NDArray[Any]


def _quantized(x: Matrix) -> tuple[Matrix, Matrix]:
    """Codes and scales, by groups along the last axis. Codes stay small, or the array's sums overflow."""
    groups = x.reshape(*x.shape[:-1], -1, _GROUP)
    powers = np.floor(np.log2(abs(groups).max(-1)))
    codes = (groups / 2 ** powers[..., None]).astype(dtype_of("e4m3"))
    return codes.view(np.uint8).reshape(x.shape), (powers + 127).astype(np.uint8)


def _bf16(value: float) -> int:
    return int(np.array(value, dtype_of("bf16")).view(np.uint16))


def _as_c(name: str, array: Matrix) -> str:
    rows = array.reshape(-1, array.shape[-1])
    body = ",\n".join("{" + ",".join(map(str, row)) + "}" for row in rows.tolist())
    return f"static const uint8_t {name}[{len(rows)}][{rows.shape[1]}] = {{\n{body}}};\n"


@dataclass(frozen=True, kw_only=True)
class AttentionCase:
    head_size: int
    keys: int
    block: int  # of keys
    heads: int = 1
    key_heads: int = 1
    first_query: int | None = None  # its position among the keys, if the attention is causal
    cap: float = 0  # of the scores, by tanh
    marks: int = 0  # that each tile stores, if the kernel repeats one
    published_cycles: int = 0  # for a tile

    @cached_property
    def _inputs(self) -> list[Matrix]:
        random = np.random.default_rng(0)
        shapes = (self.heads, _QUERIES), (self.key_heads, self.keys), (self.key_heads, self.keys)
        return [random.standard_normal((*shape, self.head_size)) for shape in shapes]

    def _header(self) -> str:
        q, k, v = self._inputs
        k, v = (each.reshape(-1, self.block, self.head_size) for each in (k, v))
        q_codes, q_scales = _quantized(q)
        k_codes, k_scales, v_codes, v_scales = (each.mT for each in (*_quantized(k), *_quantized(v.mT)))
        arrays = {
            "QK_A_in": q_codes, "QK_A_scales_row": q_scales.mT, "V_in": v_codes, "V_scales": v_scales,
            "QK_B_in": k_codes, "QK_B_scales_col": k_scales,
            "QK_B_blocks": k_codes, "QK_B_scales_blocks": k_scales,
        }  # fmt: skip
        blocks = self.keys // self.block
        macros = {
            "DATA_H": 1, "SQ": _QUERIES, "SK": self.keys, "D": self.head_size, "BK": self.block,
            "GK": self.head_size // _GROUP, "GKV": self.keys // _GROUP, "GKB": self.block // _GROUP,
            "NBLK": blocks, "NBLK_USED": blocks, "SOFTMAX_SCALE_BF16": _bf16(self.head_size**-0.5),
            "NQ": self.heads, "NKV": self.key_heads, "GRP": self.heads // self.key_heads,
            "QPOS0": self.first_query or 0, "SLIDING": 0, "WINDOW": 0, "ATTN_SOFTCAP": int(self.cap != 0),
            "ATTN_SOFTCAP_BF16": _bf16(self.cap), "ATTN_SOFTCAP_INV_BF16": _bf16(1 / (self.cap or 1)),
        }  # fmt: skip
        lines = [f"#define FA_{name} {value}\n" for name, value in macros.items()]
        lines += [_as_c(name, array) for name, array in arrays.items()]
        return f"#ifndef FA_DATA_H\n#include <stdint.h>\n{''.join(lines)}#endif\n"

    def prepare(self, folder: Path) -> dict[str, Any]:
        """Options for `run`. The header comes first, so that its guard shuts out one in the checkout."""
        header = folder / "include" / "fa_data.h"
        header.parent.mkdir()
        header.write_text(self._header(), encoding="ascii")
        dumps = {"o": f"{_OUTPUT:#x}:bf16:{self.heads}x{_QUERIES}x{self.head_size}"}
        if self.marks:
            dumps["marks"] = f"{_MARKS:#x}:u32:{_TILES}x{self.marks}"
        return {"cflags": [f"-include{header}"], "include_dirs": [folder], "dumps": dumps}

    def reference(self) -> Matrix:
        q, k, v = self._inputs
        k, v = (each.repeat(self.heads // self.key_heads, 0) for each in (k, v))
        scores = q @ k.mT / self.head_size**0.5
        if self.cap:
            scores = self.cap * np.tanh(scores / self.cap)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        if self.first_query is not None:
            weights = np.tril(weights, self.first_query)
        return np.asarray(weights @ v / weights.sum(-1, keepdims=True))

    def judge(self, result: Run, is_timed: bool) -> tuple[bool, str]:
        """Whether it is right, and the figures."""
        expected = self.reference()
        error = np.linalg.norm(result.tiles["o"].astype(np.float64) - expected) / np.linalg.norm(expected)
        figures = f"O is {error:.1%} from float64"
        if not error <= MOST_ERROR:
            return False, f"{figures}, which is over {MOST_ERROR:.0%}"
        if self.marks and is_timed:
            first, last = _STEADY
            starts = result.tiles["marks"][:, 0].tolist()
            cycles = round((starts[last] - starts[first]) / (last - first))
            figures += f"; a tile takes {cycles:,} cycles, and {self.published_cycles:,} on its authors' RTL"
            figures += f" ({cycles / self.published_cycles - 1:+.1%})"
        return True, figures
