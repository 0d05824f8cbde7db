"""The values that polled words have held, to tell a poll that came early from one that read a wrong value."""

from collections.abc import Iterable
from typing import TypeAlias

from simt.engine.host.memory import HostMemory
from simt.engine.native.layout import address_of
from simt.engine.state.machine import Core
from simt.engine.state.memory import PAGE_BYTES
from simt.target.addresses import SHARED_BASE

Flag: TypeAlias = tuple[int, int]  # which shared memory a word is in, or else 0; and its address


class Flags:
    def __init__(self, memory: HostMemory) -> None:
        self._memory = memory
        self.addresses: set[int] = set()  # of the words that the trace polls
        self.histories: dict[Flag, list[int]] = {}
        self._readers: dict[Flag, Core] = {}

    def sample(self, core: Core, address: int) -> Flag:
        """Bring a word's history up to date. This is done before each store to it, so none is missed."""
        flag = address_of(core.window) * (address >= SHARED_BASE), address & ~3
        word = self._memory.page_seen_by(core.index, address).words[address % PAGE_BYTES >> 2]
        history = self.histories.setdefault(flag, [])
        if history[-1:] != [word]:
            history.append(word)
        self._readers[flag] = core
        return flag

    def latest(self, flags: Iterable[Flag]) -> dict[Flag, int]:
        """Where each history now ends."""
        return {flag: len(self.histories[self.sample(self._readers[flag], flag[1])]) - 1 for flag in flags}
