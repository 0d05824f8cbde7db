"""Reading what the user asks to have probed, and where the run is to stop."""

import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass

from simt.launch.job import Job
from simt.launch.placement import parse_dump
from simt.launch.tile_spec import TileSpec, check_tile_name
from simt.program import Program
from simt.program.points import Point, find_points
from simt.support.errors import SimtError

USUAL_SNAPSHOTS = 16  # for each point, unless a range says otherwise
MAX_REGION_BYTES = 4 << 20
_MAX_PROBES = 32
_MAX_POINTS = 1024
_MAX_CYCLE = 2**60
_CYCLE = re.compile(r"[-+]?[0-9][0-9_]{0,30}(\.[0-9]*)?([eE][0-9]{1,2})?")


@dataclass(frozen=True)
class Probe:
    """One region at one point."""

    region: TileSpec
    point: Point
    order: tuple[int, ...] = ()  # the place of each element in memory, if they do not lie row by row

    @property
    def size(self) -> int:
        """The bytes of memory that its elements span."""
        return (max(self.order) + 1) * self.region.dtype.itemsize if self.order else self.region.size

    @property
    def count(self) -> int:
        return USUAL_SNAPSHOTS if self.point.end is None else self.point.end - self.point.first

    @property
    def stem(self) -> str:
        """Its tiles' names, up to the iteration."""
        point = re.sub(r"[^A-Za-z0-9_]+", "_", self.point.name)[:48]
        return f"{self.region.name}.{point}{'-start' * (self.point.edge == 'start')}."


def parse_probes(job: Job, texts: Mapping[str, str]) -> list[Probe]:
    """The probes that each `WHERE:DTYPE:SHAPE@POINT,POINT...` describes."""
    if len(texts) > _MAX_PROBES:
        raise SimtError(f"there are {len(texts)} probes", cure=f"give at most {_MAX_PROBES}")
    probes: dict[str, Probe] = {}
    for name, text in texts.items():
        place = f"the probe {name}={text}"
        where, at, points = str(text).partition("@")
        region = _region(job.program, name, where, place)
        order = _order(job, where, region, place)
        for each in points.split(",") if at else ["*"]:
            for point in find_points(job.program, each, "end", place):
                probe = Probe(region, point, order)
                check_tile_name(f"{probe.stem}{point.first + probe.count}", place)
                stem = probe.stem.lower()  # tiles become files, and some file systems ignore case
                if stem in probes or any(tile.name.lower().startswith(stem) for tile in job.tiles):
                    cause = f"there are already tiles called '{probe.stem}N'"
                    raise SimtError(cause, place, "name each point once, or choose another name")
                probes[stem] = probe
                if len(probes) > _MAX_POINTS:
                    raise SimtError(
                        f"the probes have over {_MAX_POINTS:,} points", place, "name fewer stages"
                    )
    return list(probes.values())


def _region(program: Program, name: str, text: str, place: str) -> TileSpec:
    if text.count(":") < 2:
        cure = "write it like p=0xff000000:f32:64x64@softmax"
        raise SimtError("a probe is WHERE:DTYPE:SHAPE@POINT", place, cure)
    try:
        region = parse_dump(program, name, text)
    except SimtError as error:
        raise SimtError(error.cause, place, error.cure) from error
    if region.size > MAX_REGION_BYTES:
        cause = f"the region has {region.size:,} bytes, and a probe takes up to {MAX_REGION_BYTES >> 20} MiB"
        raise SimtError(cause, place, "probe a part of it")
    return region


def _order(job: Job, text: str, region: TileSpec, place: str) -> tuple[int, ...]:
    """A Python kernel's tile, given by name, is shown as the kernel indexes it."""
    name, _, offset = text.partition(":")[0].strip().partition("+")
    symbol = job.program.symbols.get(name.strip())
    if symbol is None or symbol.address not in job.orders:
        return ()
    size, places = region.dtype.itemsize, job.orders[symbol.address]()[: region.size]
    firsts = places[::size]
    if (
        offset
        or places != [first + byte for first in firsts for byte in range(size)]
        or len(places) < region.size
    ):
        cure = "give its name alone, with its own type and shape; an address gives memory as it lies"
        raise SimtError(f"'{name}' does not lie row by row, and this is not its first rows", place, cure)
    return tuple(first // size for first in firsts)


def parse_stop(program: Program, where: int | str | None) -> int | Point | None:
    """A cycle, or a point."""
    if where is None:
        return None
    place = f"the stop at {where}"
    if isinstance(where, numbers.Real) or _CYCLE.fullmatch(str(where)):
        cycle = where if isinstance(where, int) else float(where)
        if not 1 <= cycle <= _MAX_CYCLE or cycle != int(cycle):
            raise SimtError(f"{where} is not a cycle to stop at", place, "give a whole number, 1 or more")
        return int(cycle)
    point, *others = find_points(program, str(where), "start", place)
    if others or point.end not in (None, point.first + 1):
        raise SimtError("a run can stop only once", place, "name one point, and one iteration as in 'exp[2]'")
    return point
