"""Global stores on their timed way to the L2: those that are overtaken, and those that wait for a fill."""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.native.vectors import byte_at
from simt.engine.observers.defects.copies import recall_fetch, spoil_byte
from simt.engine.observers.defects.late import lanes_at_stake, open_limit
from simt.engine.observers.defects.reports import report, sight_access, sight_dma
from simt.engine.state.caches import LineRequest, Transfer
from simt.engine.state.coalescer import LaneArrival
from simt.engine.state.defects import (
    MISSED_STORES,
    QUEUED_FILTER,
    QUEUED_STORES,
    DefectWatch,
    QueuedStore,
    StoreQueue,
)
from simt.engine.state.gemmini import Command, Gemmini
from simt.engine.state.lanes import LanePorts
from simt.engine.state.machine import Cluster, Core, Machine
from simt.engine.state.sanitizer import NO_CORE, Topic

_MASK_SHIFT = 6
_DMA_CYCLES = 10_000  # by far more than a row takes from the L2 to the scratchpad


@inlined
def _grain(watch: DefectWatch) -> int:
    return max(watch.line_shift - _MASK_SHIFT, 0)


@inlined
def byte_mask(watch: DefectWatch, address: int, size: int) -> int:
    """A bit for each of these bytes of a line; for each pair, in a line of more than 64."""
    offset = address & ((1 << watch.line_shift) - 1)
    return ((2 << ((size - 1) >> _grain(watch))) - 1) << (offset >> _grain(watch))


@inlined
def _hash(line: int) -> int:
    return (line ^ line >> 11) & (QUEUED_FILTER - 1)


@inlined
def _queue_of(watch: DefectWatch, core: int, line: int) -> StoreQueue:
    return watch.cores[core].queues[line & watch.bank_mask]


@inlined
def _topic(store: QueuedStore) -> int:
    return Topic.FENCE_THEN_BAR if store.was_late else Topic.STORE_IN_FLIGHT


@inlined
def queue_store(machine: Machine, ports: LanePorts, arrival: LaneArrival, lanes: int, line: int) -> int:
    """A bank has taken these lanes' stores. Returns their place in its queue."""
    watch = machine.defects
    first = ports.accesses[byte_at(arrival.accesses, lowest_bit(lanes))]
    if line == 0:  # a fence, which goes to the control bus
        watch.cores[ports.core].handed_over_at = machine.cycle
        return 0
    queue = _queue_of(watch, ports.core, line)
    place = queue.entered & (QUEUED_STORES - 1)
    queue.entered += 1
    watch.queued_filter[_hash(line)] += 1
    store = queue.stores[place]
    stored = changed = 0
    for lane in set_bits(lanes):
        access = ports.accesses[byte_at(arrival.accesses, lane)]
        access.unserved &= ~(1 << lane)
        mask = byte_mask(watch, access.footprint.addresses[lane], access.size)
        stored |= mask
        changed |= mask * (access.footprint.changed >> lane & 1)
    store.line = line
    store.stored = stored
    store.changed = changed
    store.was_late = first.late_at != 0
    sight_access(store.store, first, ports.core, lowest_bit(lanes))
    return place


@rare
def _spoil(machine: Machine, core: Core, store: QueuedStore, mask: int, topic: int, is_awaited: bool) -> None:
    """The core's L1 has wrong bytes. Later loads find them in its copy; those under way are checked here."""
    watch = machine.defects
    lasting = topic if topic == Topic.STORE_BEHIND_MISS or is_awaited else Topic.STALE_READ
    for bit in set_bits(mask if lasting != Topic.STALE_READ or watch.has.stale_line else 0):
        spoil_byte(
            machine,
            core.index,
            (store.line << watch.line_shift) + (bit << _grain(watch)),
            lasting,
            store.store,
        )
    for number in range(open_limit(core.ports) if is_awaited else 0):
        access = core.ports.accesses[number]
        for lane in set_bits(
            access.pending if not access.is_write and access.issued_at > store.store.cycle else 0
        ):
            address = access.footprint.addresses[lane]
            if (
                address >> watch.line_shift == store.line
                and byte_mask(watch, address, access.size) & mask != 0
            ):
                watch.earlier = store.store
                sight_access(watch.later, access, core.index, lane)
                report(machine, topic, address)


@rare
def corrupt_store(machine: Machine, core: Core, miss: LineRequest) -> None:
    """A store is replayed while its bank's next fill waits, and takes its bytes from that."""
    watch = machine.defects
    store = _queue_of(watch, core.index, miss.line).stores[miss.queued_store]
    if watch.has.store_behind_miss and store.line == miss.line:
        recall_fetch(watch, core.index, miss.line)
        _spoil(machine, core, store, store.stored, Topic.STORE_BEHIND_MISS, True)


@rare
def _overtake(machine: Machine, core: int, request: Transfer, store: QueuedStore) -> None:
    """A request of `core`, or of the DMA, reaches the L2 before an earlier store to its line."""
    watch = machine.defects
    if store.changed == 0 or not (store.was_late or watch.has.store_in_flight):
        return
    # With no fence or barrier after the store, the two merely race.
    is_awaited = store.store.cycle < watch.cores[store.store.core].handed_over_at
    if core == NO_CORE:
        if not request.is_write:
            watch.missed[watch.missed_count & (MISSED_STORES - 1)] = store
            watch.missed_count += 1
            watch.missed_until = machine.cycle + _DMA_CYCLES
    elif not request.is_write:
        _spoil(machine, machine.cores[core], store, store.changed, _topic(store), is_awaited)
    else:
        queue = _queue_of(watch, core, store.line)
        own = queue.stores[(queue.left - 1) & (QUEUED_STORES - 1)]
        both = own.changed & store.changed
        if both != 0 and is_awaited and own.store.cycle > watch.cores[store.store.core].handed_over_at:
            watch.earlier = store.store
            watch.later = own.store
            report(
                machine, _topic(store), (store.line << watch.line_shift) + (lowest_bit(both) << _grain(watch))
            )


@rare
def _pass_queues(machine: Machine, own_core: int, request: Transfer, line: int) -> None:
    for core in range(machine.core_count):
        queue = _queue_of(machine.defects, core, line)
        for position in range(queue.left, queue.entered if core != own_core else 0):
            if queue.stores[position & (QUEUED_STORES - 1)].line == line:
                _overtake(machine, own_core, request, queue.stores[position & (QUEUED_STORES - 1)])


@outlined
def _pass_lsus(machine: Machine, cluster: Cluster, own_core: int, request: Transfer, line: int) -> None:
    watch = machine.defects
    store = watch.request
    cluster.has_late_accesses = False
    for index in range(machine.cores_per_cluster):
        core = cluster.cores[index]
        for number in range(open_limit(core.ports)):
            access = core.ports.accesses[number]
            lanes = lanes_at_stake(access)
            cluster.has_late_accesses |= lanes != 0 and access.late_at != 0
            if core.index == own_core or (access.late_at == 0 and own_core != NO_CORE):
                continue
            for lane in set_bits(lanes & ~access.footprint.shared_lanes):
                if access.footprint.addresses[lane] >> watch.line_shift == line:
                    store.line = line
                    store.changed = byte_mask(watch, access.footprint.addresses[lane], access.size)
                    store.was_late = access.late_at != 0
                    sight_access(store.store, access, core.index, lane)
                    _overtake(machine, own_core, request, store)


@outlined
def _dma_reaches_l2(machine: Machine, cluster: Cluster, request: Transfer) -> None:
    watch = machine.defects
    for line in range(
        request.address >> watch.line_shift, ((request.address + request.size - 1) >> watch.line_shift) + 1
    ):
        for index in range(MISSED_STORES if machine.cycle < watch.missed_until else 0):
            watch.missed[index].changed *= watch.missed[index].line != line
        if watch.queued_filter[_hash(line)] != 0:
            _pass_queues(machine, NO_CORE, request, line)
        _pass_lsus(machine, cluster, NO_CORE, request, line)


@inlined
def reach_l2(machine: Machine, request: Transfer) -> None:
    """From here on, requests for one line keep their order."""
    watch, bus = machine.defects, machine.system_bus
    cluster = machine.clusters[request.tile >> bus.tile_shift]
    tile = request.tile & ((1 << bus.tile_shift) - 1)
    if tile >= machine.cores_per_cluster:
        if not request.is_write:
            _dma_reaches_l2(machine, cluster, request)
    elif request.bank != 0:
        core, line = cluster.cores[tile].index, request.address >> watch.line_shift
        if request.is_write:
            _queue_of(watch, core, line).left += 1
            watch.queued_filter[_hash(line)] -= 1
        if watch.queued_filter[_hash(line)] != 0:
            _pass_queues(machine, core, request, line)
        if cluster.has_late_accesses:
            _pass_lsus(machine, cluster, core, request, line)


@rare
def check_dma_read(machine: Machine, unit: Gemmini, command: Command, start: int, end: int) -> None:
    """The DMA asks for more than it uses, so only now does it show whether an overtaken store matters."""
    watch = machine.defects
    for index in range(MISSED_STORES):
        store = watch.missed[index]
        for bit in set_bits(store.changed if store.line <= end >> watch.line_shift else 0):
            address = (store.line << watch.line_shift) + (bit << _grain(watch))
            if start <= address < end:
                watch.earlier = store.store
                sight_dma(watch.later, machine, unit, command, False)
                report(machine, _topic(store), address)
                break
