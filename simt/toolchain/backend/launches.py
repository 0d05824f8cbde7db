"""What a whole program's launches say about its kernels' arguments and its warps' registers."""

import re

from simt.toolchain.backend.code import A0
from simt.toolchain.backend.uniformity import Arguments

_TASKS = Arguments(uniform=(A0 + 1,))
# What each of the SDK's launchers promises the function that it is given.
_LAUNCHERS = {
    "mu_schedule": Arguments(uniform=(A0, A0 + 2, A0 + 3), thread_index=A0 + 1),
    "vx_spawn_tasks": _TASKS,
    "vx_spawn_tasks_cluster": Arguments(uniform=(A0 + 1,), thread_index=A0),
    "vx_spawn_tasks_contiguous": _TASKS,
    "vx_spawn_kernel": Arguments(uniform=(A0, A0 + 1)),
}
_LAUNCH = re.compile(rf"call void @({'|'.join(_LAUNCHERS)})\((.*)\)")
_START_UP_REGISTERS = 7  # that a warp writes even if no launch gives it work
_SPAWN = re.compile(r"wspawn|\.insn\s+r\s+(0x0?[bB]|11|\$\d+|RISCV_CUSTOM0),\s*(1|\$\d+),")
_SPLIT = re.compile(r"\b(vx_)?split(_n)?\s|\.insn\s+r\s+(0x0?[bB]|11|\$\d+|RISCV_CUSTOM0),\s*(2|\$\d+),")


class Launches:
    def __init__(self, modules: list[str], assembly: str) -> None:
        """`modules` holds the IR of all the program's C and C++, and `assembly` the rest of its text."""
        self._text = re.sub(r"^(!|module asm \"\.macro).*", "", "\n".join([*modules, assembly]), flags=re.M)
        self._calls: list[tuple[str, str]] = _LAUNCH.findall(self._text)

    @property
    def splits_by_hand(self) -> bool:
        return bool(_SPLIT.search(self._text))

    def arguments(self, function: str) -> Arguments:
        """Nothing is known unless launchers that promise the same are the function's only callers."""
        given = [name for name, operands in self._calls if _mentions(_kernel(name, operands), function)]
        promises = {_LAUNCHERS[name] for name in given}
        if len(promises) != 1 or self._uses(function) != len(given):
            return Arguments()
        return Arguments() if any(map(self._is_users_own, given)) else promises.pop()

    def busy_warps(self, warps: int) -> int:
        """The most warps of a core that run the program's own code."""
        counts = [re.findall(r"i32 (?:\w+ )*?(\d+)$", operands) for _, operands in self._calls]
        is_known = all(counts) and len(counts) == self._uses("mu_schedule") > 0
        if not is_known or _SPAWN.search(self._text) or self._is_users_own("mu_schedule"):
            return warps
        return min(warps, max(1, *(int(count) for (count,) in counts)))

    def register_budget(self, physical: int, warps: int) -> int:
        """A core's warps share `physical` registers, and each keeps those that it has once written."""
        busy = self.busy_warps(warps)
        declared = re.search(r"^@__mu_num_warps = .*? i32 (\d+)", self._text, re.MULTILINE)
        started = min(warps, int(declared[1]) or warps) if declared else warps
        return (physical - _START_UP_REGISTERS * max(0, started - busy)) // busy

    def _uses(self, function: str) -> int:
        name = f'"?{re.escape(function)}"?'
        heading = rf"^(?:define|declare) [^@\n]*@{name}\(.*|^\${name} = comdat"
        return _mentions(re.sub(heading, "", self._text, flags=re.MULTILINE), function)

    def _is_users_own(self, launcher: str) -> bool:
        return bool(re.search(rf"^define [^@\n]*@{launcher}\(|^\s*{launcher}:", self._text, re.MULTILINE))


def _kernel(launcher: str, operands: str) -> str:
    """The operand that is launched. Another may be a function too, and that is promised nothing."""
    flat = re.sub(r"\([^()]*\)", "", operands).split(", ")
    return "".join(flat[:1] if launcher == "mu_schedule" else flat[1:2])


def _mentions(text: str, name: str) -> int:
    return len(re.findall(rf"(?<![\w.$%/]){re.escape(name)}(?![\w.$])", text))
