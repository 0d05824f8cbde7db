"""Has the engine watch points of the program, and passes each report on to whoever asked for it."""

from collections.abc import Callable
from typing import NamedTuple

from simt.engine.host.observer import Observer, Parts, Server
from simt.engine.state.codes import HostCall
from simt.engine.state.debugging import Edge, Trail, Visits, WatchedPoint, WatchMark
from simt.program.points import Point

_EDGES = {None: Edge.LABEL, "start": Edge.OPENS, "end": Edge.CLOSES}


class Pass(NamedTuple):
    core: int
    warp: int
    iteration: int  # how often this warp has passed before


class _Request(NamedTuple):
    point: Point
    passes: int
    on_pass: Callable[[Pass], None]


class Points(Observer):
    def __init__(self, parts: Parts) -> None:
        self._arena = parts.arena
        self._machine = machine = parts.machine
        self._warps = machine.core_count * machine.warp_count
        self._requests: list[_Request] = []
        self._started = 0
        machine.watch.trails = parts.arena.array(Trail, self._warps)

    def add(self, point: Point, count: int, on_pass: Callable[[Pass], None]) -> int:
        """Report `count` passes of each warp, from the point's first. Returns a number for `iterations`."""
        self._requests.append(_Request(point, count, on_pass))
        return len(self._requests) - 1

    def start(self) -> None:
        """Watch the points that have been added since the last call. The others keep their counts."""
        if self._started == len(self._requests):
            return
        watch = self._machine.watch
        points = self._arena.array(WatchedPoint, len(self._requests))
        marks = []
        for number, (point, count, _) in enumerate(self._requests):
            watched = points[number]
            watched.edge, watched.first = _EDGES[point.edge], point.first
            if number < self._started:
                watched.end, watched.visits = watch.points[number].end, watch.points[number].visits
            else:
                watched.end, watched.visits = point.first + count, self._arena.array(Visits, self._warps)
            for mark in point.marks:
                edge = Edge.LABEL if point.edge is None else Edge.OPENS if mark.is_start else Edge.CLOSES
                marks.append((mark.address, edge, number))
        watch.marks = self._arena.array(WatchMark, len(marks))
        for index, (address, edge, number) in enumerate(marks):
            entry = watch.marks[index]
            entry.address, entry.edge, entry.point = address, edge, number
            watch.sieve |= 1 << (address >> 2 & 63)
        watch.points, watch.mark_count, self._started = points, len(marks), len(self._requests)
        self._machine.is_observed = True

    def servers(self) -> dict[HostCall, Server]:
        return {HostCall.PASS: self._serve}

    def _serve(self, number: int, warp_number: int) -> None:
        passes = self._machine.watch.points[number].visits[warp_number].passes
        self._requests[number].on_pass(Pass(*divmod(warp_number, self._machine.warp_count), passes - 1))

    def end_at(self, number: int, iteration: int) -> None:
        """Report no more passes from this one on."""
        self._machine.watch.points[number].end = iteration

    def iterations(self, number: int) -> int:
        """The most passes that any warp has made."""
        visits = self._machine.watch.points[number].visits
        return max(visits[index].passes for index in range(self._warps))
