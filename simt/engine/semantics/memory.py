"""Loads and stores, and the address map."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Words
from simt.engine.native.scalars import highest_bit, lowest_bit, seldom, set_bits
from simt.engine.native.vectors import (
    equal,
    lane_numbers,
    less_unsigned,
    load,
    permute,
    select,
    shift_right_signed,
    splat,
    store,
    store_low_bytes,
)
from simt.engine.semantics.basics import (
    VECTOR_MASK,
    ask_host,
    first_hart,
    read_lane,
    read_vector,
    stop,
    write_lane,
    write_vector,
)
from simt.engine.semantics.writers import note_lane, note_row
from simt.engine.state.codes import WORD_MASK, HostCall, Stop
from simt.engine.state.gemmini import REGISTER_BITS
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import (
    PAGE_BITS,
    PAGE_WORDS,
    VECTOR_LANES,
    WHOLE_WORD,
    Footprint,
    MicroOp,
    Page,
    Pattern,
)
from simt.engine.state.rules import AddressRange
from simt.target.addresses import CONSOLE_SLOTS, SHARED_BASE
from simt.target.isa.choices import MAX_MATRIX_RANGES
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Op


@inlined
def window_offset(address: int) -> int:
    return (address - SHARED_BASE) & WORD_MASK


@inlined
def word_index(address: int) -> int:
    return address >> 2 & (PAGE_WORDS - 1)


@inlined
def micro_op_at(machine: Machine, pc: int) -> MicroOp:
    return machine.pages[pc >> PAGE_BITS].code.micro_ops[word_index(pc)]


@inlined
def page_at(machine: Machine, core: Core, address: int) -> Page:
    """The page that holds an address. The host gives the whole window pages, so any address is safe."""
    offset = window_offset(address)
    return (
        core.window[offset >> PAGE_BITS]
        if offset < machine.window_bytes
        else machine.pages[address >> PAGE_BITS]
    )


@inlined
def is_gemmini_register(machine: Machine, address: int) -> bool:
    return 0 <= window_offset(address) - machine.gemmini_offset < machine.gemmini_count << REGISTER_BITS


@inlined
def access_bytes(op: int) -> int:
    if op == Op.LW or op == Op.SW:
        return 4
    return 2 if op == Op.LH or op == Op.LHU or op == Op.SH else 1


@inlined
def _lane_offsets(first: int) -> Words:
    return (lane_numbers() + first) << 2


@inlined
def _lies_in(addresses: AddressRange, address: int) -> bool:
    return addresses.start <= address < addresses.end


@inlined
def _why_unusable(machine: Machine, micro_op: MicroOp, address: int) -> int:
    """The fault of an aligned access that reaches no memory; the MX unit judges its own.

    `address` is the program's own.
    """
    if not machine.rules.has_shared_space:
        return Stop.UNMAPPED_SHARED
    if micro_op.variant != Variant.SHARED_SPACE:
        return Stop.GLOBAL_IN_WINDOW
    for index in range(MAX_MATRIX_RANGES):
        if _lies_in(machine.rules.matrix_unit[index], address):
            return Stop.MATRIX_UNIT
    return Stop.UNMAPPED_IN_SHARED_SPACE


@outlined
def _redirect(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint, lanes: int
) -> bool:
    """Send lanes that missed memory to the shared space's devices; any other is Gemmini's, or a fault."""
    devices = machine.rules.devices
    for lane in set_bits(lanes):
        address = (read_lane(machine, warp, micro_op.rs1, lane) + micro_op.imm) & WORD_MASK
        if address & (access_bytes(micro_op.op) - 1) != 0:
            stop(machine, core, warp, Stop.MISALIGNED_ACCESS, address, lane)
            return False
        if is_gemmini_register(machine, address) and not machine.is_muon:
            return False
        if micro_op.variant != Variant.SHARED_SPACE or not _lies_in(devices, address):
            reason = _why_unusable(machine, micro_op, address)
            if reason != Stop.MATRIX_UNIT:
                stop(machine, core, warp, reason, address, lane)
            return False
        footprint.addresses[lane] = SHARED_BASE + machine.shared_bytes + address - devices.start
    footprint.shared_lanes = footprint.lanes
    if footprint.pattern == Pattern.CONSECUTIVE:
        footprint.pattern = Pattern.SCATTERED
    return True


@inlined
def locate(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> bool:
    """Fill in the footprint. False if some lane finds no memory: a fault, unless it finds Gemmini.

    An address in a separate shared space becomes one in the window, so nothing else need know of two spaces.
    """
    in_shared_space = micro_op.variant == Variant.SHARED_SPACE
    offset = micro_op.imm + in_shared_space * SHARED_BASE
    leader = lowest_bit(warp.mask) & 31
    leading = (read_lane(machine, warp, micro_op.rs1, leader) + offset) & WORD_MASK
    size = access_bytes(micro_op.op)
    same = consecutive = shared = mapped = aligned = 0
    for first in range(0, machine.lanes, VECTOR_LANES):
        addresses = read_vector(machine, warp, micro_op.rs1, first) + offset
        store(footprint.addresses + first, addresses)
        same |= equal(addresses, splat(leading)) << first
        consecutive |= equal(addresses, _lane_offsets(first - leader) + leading) << first
        aligned |= equal(addresses & (size - 1), splat(0)) << first
        shared |= less_unsigned(addresses - SHARED_BASE, splat(machine.window_bytes)) << first
        mapped |= less_unsigned(addresses - SHARED_BASE, splat(machine.direct_bytes)) << first
    lanes = warp.mask
    footprint.pattern = Pattern.SCATTERED
    if leader == 0 and lanes & ~same == 0:
        footprint.pattern = Pattern.SINGLE
        lanes = 1
    elif (
        lanes & ~consecutive == 0
        and size == 4
        and (lanes & shared == 0 or lanes & ~shared == 0)  # a small window ends inside a page
        and leader <= word_index(leading) <= PAGE_WORDS - machine.lanes
    ):
        footprint.pattern = Pattern.CONSECUTIVE
    footprint.lanes = lanes
    footprint.shared_lanes = lanes & shared
    astray = ~aligned | shared & ~mapped
    if machine.rules.has_shared_space:
        astray |= ~shared if in_shared_space else shared
    return not seldom(warp.mask & astray != 0) or _redirect(
        machine, core, warp, micro_op, footprint, warp.mask & astray
    )


@inlined
def global_line_starts(machine: Machine, footprint: Footprint, line_shift: int) -> int:
    """The global lanes, without most of those that are in the same line as the lane below."""
    lanes, repeating = footprint.lanes & ~footprint.shared_lanes, 0
    for first in range(0, machine.lanes, VECTOR_LANES):
        lines = load(footprint.addresses + first) >> line_shift
        repeating |= (equal(lines, permute(lines, lane_numbers() - 1)) & ~1) << first
    return lanes & ~(repeating & lanes << 1)


@inlined
def extract(op: int, words: Words, addresses: Words) -> Words:
    """What loads take from the words that hold their addresses."""
    if op == Op.LW:
        return words
    unused = 32 - 8 * access_bytes(op)
    top = words >> ((addresses & 3) << 3) << unused
    return shift_right_signed(top, splat(unused)) if op == Op.LB or op == Op.LH else top >> unused


@inlined
def _load_word(machine: Machine, core: Core, address: int) -> int:
    return page_at(machine, core, address).words[word_index(address)]


@inlined
def execute_load(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    """`locate` has filled in the footprint."""
    if footprint.pattern == Pattern.SINGLE:
        address = footprint.addresses[0]
        value = extract(micro_op.op, splat(_load_word(machine, core, address)), splat(address))
        for first in range(0, machine.lanes, VECTOR_LANES):
            write_vector(machine, warp, micro_op.rd, first, value)
    elif footprint.pattern == Pattern.CONSECUTIVE:
        leader = lowest_bit(warp.mask)
        address = footprint.addresses[leader]
        words = page_at(machine, core, address).words + (word_index(address) - leader)
        for first in range(0, machine.lanes, VECTOR_LANES):
            write_vector(machine, warp, micro_op.rd, first, load(words + first))
    else:
        for lane in set_bits(warp.mask):
            write_lane(machine, warp, micro_op.rd, lane, _load_word(machine, core, footprint.addresses[lane]))
        for first in range(0, machine.lanes if micro_op.op != Op.LW else 0, VECTOR_LANES):
            whole = read_vector(machine, warp, micro_op.rd, first)
            value = extract(micro_op.op, whole, load(footprint.addresses + first))
            write_vector(machine, warp, micro_op.rd, first, value)


@outlined
def prepare_store(machine: Machine, core: Core, warp: Warp, address: int) -> bool:
    """Do what a store to a page that is not plain needs first. False if the host has no page to give."""
    if page_at(machine, core, address).is_blank and ask_host(machine, HostCall.PAGE, address, 0) == 0:
        stop(machine, core, warp, Stop.OUT_OF_MEMORY, address, -1)
        return False
    page = page_at(machine, core, address)
    if page.has_code:
        page.code.micro_ops[word_index(address & -machine.instruction_bytes)].op = Op.UNDECODED
    return True


@outlined
def _print(machine: Machine, hart: int, address: int, value: int, size: int) -> None:
    offset = window_offset(address)
    if 0 <= offset - machine.window_bytes < CONSOLE_SLOTS:
        ask_host(machine, HostCall.PRINT, value & 0xFF, hart)
    elif machine.shared_bytes <= offset < machine.printing_end:
        for byte in range(size):
            place = offset - machine.shared_bytes + byte + 1
            ask_host(machine, HostCall.PRINT, place << 8 | value >> 8 * byte & 0xFF, hart)


@inlined
def write_bytes(page: Page, address: int, value: int, size: int) -> None:
    """Change the aligned 1, 2 or 4 bytes at `address`."""
    index = word_index(address)
    shift = 8 * (address & 3)
    changed = ((1 << 8 * size) - 1) << shift
    page.words[index] = page.words[index] & ~changed | value << shift & changed
    page.written[index] |= ((1 << size) - 1) << (address & 3)


@inlined
def _aligned_lanes(machine: Machine, footprint: Footprint) -> int:
    """The lanes with a wire of their own to their word of the cluster's shared memory."""
    if machine.smem.is_crossbar or machine.rules.has_shared_space:
        return 0
    aligned = 0
    for first in range(0, machine.lanes, VECTOR_LANES):
        words = load(footprint.addresses + first) >> 2
        aligned |= (
            equal((words ^ lane_numbers() + first) & (machine.smem.aligned_lanes - 1), splat(0)) << first
        )
    return aligned & footprint.shared_lanes


@outlined
def _store_lanes(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    size = access_bytes(micro_op.op)
    remaining = footprint.lanes
    # Of several lanes that store to one place, the coalescer keeps the lowest; a bank, the last served.
    # A bank serves an aligned lane first, and then the others from the lowest up.
    # Muon's serves them from the highest down.
    aligned = _aligned_lanes(machine, footprint)
    coalesced = -1 if machine.is_muon else ~footprint.shared_lanes if machine.has_coalescer else 0
    may_print = 0
    while remaining != 0:
        lane = lowest_bit(remaining & aligned if remaining & aligned != 0 else remaining)
        if remaining & coalesced != 0:
            lane = highest_bit(remaining & coalesced)
        remaining ^= 1 << lane
        address = footprint.addresses[lane]
        value = read_lane(machine, warp, micro_op.rs2, lane)
        if not page_at(machine, core, address).is_plain:
            if not prepare_store(machine, core, warp, address):
                return
            may_print |= 1 << lane
        page = page_at(machine, core, address)
        old = page.words[word_index(address)]
        write_bytes(page, address, value, size)
        footprint.changed |= (page.words[word_index(address)] != old) << lane
        if page.has_writers:
            note_lane(machine, core, warp, page, address, size, lane)
    for lane in set_bits(may_print):
        value = read_lane(machine, warp, micro_op.rs2, lane)
        _print(machine, first_hart(machine, core, warp) + lane, footprint.addresses[lane], value, size)


@inlined
def execute_store(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    """`locate` has filled in the footprint."""
    footprint.changed = 0
    leader = lowest_bit(warp.mask) & 31
    address = footprint.addresses[leader]
    page = page_at(machine, core, address)
    if footprint.pattern != Pattern.CONSECUTIVE or not page.is_plain:
        _store_lanes(machine, core, warp, micro_op, footprint)
        return
    if page.has_writers:
        note_row(machine, core, warp, page, address - 4 * leader)
    for first in range(0, machine.lanes, VECTOR_LANES):
        index = word_index(address) - leader + first
        active = warp.mask >> first & VECTOR_MASK
        value = read_vector(machine, warp, micro_op.rs2, first)
        footprint.changed |= (active & ~equal(value, load(page.words + index))) << first
        store(page.words + index, select(active, value, load(page.words + index)))
        if active == VECTOR_MASK:
            store_low_bytes(page.written + index, splat(WHOLE_WORD))
        else:
            for lane in set_bits(active):
                page.written[index + lane] = WHOLE_WORD
