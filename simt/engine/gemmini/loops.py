"""The loop unit's two slots, and the basic commands that a loop stands for."""

from simt.engine.gemmini.basics import (
    ACCUMULATES,
    ADDS,
    IN_ACCUMULATOR,
    IS_RAW,
    NOWHERE,
    SKIP_COMPUTE,
    SKIP_STORE,
    complain,
    complain_of_operand,
    field,
    flag,
    is_running,
    set_command,
)
from simt.engine.gemmini.decode import check_rows
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.gemmini import LOOP_SLOTS, REQUEST_BYTES, Command, Gemmini, LoopSlot, Walk
from simt.engine.state.gemmini_codes import (
    LOAD_STAGES,
    LOOP_STAGE_COUNT,
    Funct,
    LoopStage,
    Misuse,
    Role,
    Space,
)
from simt.engine.state.machine import Machine
from simt.engine.state.mx import GROUP, STORE_GROUPS

# Axes, in the order of the bounds' fields; and matrices, in the order of their addresses.
_I, _J, _K = range(3)
_A, _B, _D, _C = range(4)
# Other bits of the starting command's rs1, and of its rs2.
_FULL_C, _LOW_D = 1, 2
_TRANSPOSE_A, _TRANSPOSE_B, _RESIDUAL, _SKIP_A, _SKIP_B, _SKIP_D = range(6)
_NEXT_HALF, _SCRATCHPAD_ONLY = 8, 9
_SKIP_ALL = 0xF8
_ADDRESSES = frozenset({Funct.LOOP_ADDRESSES_AB, Funct.LOOP_ADDRESSES_DC})
_STRIDES = frozenset({Funct.LOOP_STRIDES_AB, Funct.LOOP_STRIDES_DC})
_LOOP_FUNCTS = _ADDRESSES | _STRIDES | {Funct.LOOP, Funct.LOOP_BOUNDS, Funct.LOOP_ROWS}


@inlined
def is_for_loop_unit(command: Command) -> bool:
    return command.funct in _LOOP_FUNCTS


@inlined
def loop_number(unit: Gemmini, number: int) -> LoopSlot:
    return unit.loops[number & (LOOP_SLOTS - 1)]


@inlined
def _blocks(loop: LoopSlot, axis: int) -> int:
    return field(loop.bounds, 16 * axis, 16)


@inlined
def _padding(loop: LoopSlot, axis: int) -> int:
    return field(loop.padding, 16 * axis, 16)


@inlined
def _groups(walk: Walk) -> int:
    return (walk.width + walk.group - 1) // walk.group


@outlined
def _plan(
    unit: Gemmini, loop: LoopSlot, walk: Walk, funct: int, matrix: int, down: int, across: int, size: int
) -> None:
    walk.funct = funct
    walk.height = _blocks(loop, down)
    walk.width = _blocks(loop, across)
    walk.missing_rows = _padding(loop, down)
    walk.missing_columns = _padding(loop, across)
    walk.goes_by_rows = down == _K
    walk.address = loop.addresses[matrix]
    walk.stride = loop.strides[matrix]
    walk.size = size
    is_single = funct == Funct.MVOUT_SPAD or (funct == Funct.MVOUT and flag(loop.command.rs1, _FULL_C))
    walk.group = 1 if is_single else min(max(1, REQUEST_BYTES // (unit.dim * size)), unit.request_blocks)
    walk.count = walk.height * _groups(walk)


@outlined
def _check_matrix(machine: Machine, unit: Gemmini, loop: LoopSlot, role: int, row: int) -> None:
    down = _K if role == Role.B else _I
    across = _K if role == Role.A else _J
    space = Space.SCRATCHPAD if role == Role.A or role == Role.B else Space.ACCUMULATOR
    end = row + _blocks(loop, down) * _blocks(loop, across) * unit.dim
    check_rows(machine, unit, loop.command, role, space, row, end)


@inlined
def _plan_operands(machine: Machine, unit: Gemmini, loop: LoopSlot) -> None:
    rs1 = loop.command.rs1
    options = loop.command.rs2
    half = unit.scratchpad_rows // 2
    b_rows = _blocks(loop, _K) * _blocks(loop, _J) * unit.dim
    a_row = loop.a_start if field(rs1, 18, 2) == 0 else (field(rs1, 18, 2) - 1) * half
    b_row = (loop.b_end if field(rs1, 16, 2) == 0 else field(rs1, 16, 2) * half) - b_rows
    loop.a_row = loop.a_start if flag(options, _SCRATCHPAD_ONLY) else a_row
    loop.b_row = loop.b_end - b_rows if flag(options, _SCRATCHPAD_ONLY) else b_row
    if not flag(options, _SKIP_A) and loop.addresses[_A] != 0:
        down, across = (_K, _I) if flag(options, _TRANSPOSE_A) else (_I, _K)
        _plan(unit, loop, loop.walks[LoopStage.LOAD_A], Funct.MVIN, _A, down, across, unit.element_bytes)
        loop.walks[LoopStage.LOAD_A].local = a_row
        _check_matrix(machine, unit, loop, Role.A, a_row)
    if not flag(options, _SKIP_B) and loop.addresses[_B] != 0:
        down, across = (_J, _K) if flag(options, _TRANSPOSE_B) else (_K, _J)
        _plan(unit, loop, loop.walks[LoopStage.LOAD_B], Funct.MVIN2, _B, down, across, unit.element_bytes)
        loop.walks[LoopStage.LOAD_B].local = b_row
        _check_matrix(machine, unit, loop, Role.B, b_row)


@inlined
def _plan_sums(machine: Machine, unit: Gemmini, loop: LoopSlot) -> None:
    options = loop.command.rs2
    half = unit.accumulator_rows // 2
    has_c = loop.addresses[_C] != 0
    if not flag(options, _SKIP_D):
        if loop.addresses[_D] != 0:
            size = unit.element_bytes if flag(loop.command.rs1, _LOW_D) else unit.accumulator_bytes
            _plan(unit, loop, loop.walks[LoopStage.LOAD_D], Funct.MVIN3, _D, _I, _J, size)
            loop.walks[LoopStage.LOAD_D].local = IN_ACCUMULATOR | unit.d_half * half
            _check_matrix(machine, unit, loop, Role.D, unit.d_half * half)
        unit.d_half ^= has_c
    if not flag(options, SKIP_COMPUTE):
        loop.walks[LoopStage.COMPUTE].count = 2 * _blocks(loop, _I) * _blocks(loop, _J) * _blocks(loop, _K)
        loop.c_row = unit.c_half * half
        unit.c_half ^= flag(options, _NEXT_HALF) if flag(options, _SCRATCHPAD_ONLY) else has_c
        _check_matrix(machine, unit, loop, Role.A, loop.a_row)
        _check_matrix(machine, unit, loop, Role.B, loop.b_row)
        _check_matrix(machine, unit, loop, Role.C, loop.c_row)


@inlined
def _plan_store(machine: Machine, unit: Gemmini, loop: LoopSlot) -> None:
    """As in the RTL, it reads from row 0 whichever half was computed."""
    options = loop.command.rs2
    if flag(options, _SCRATCHPAD_ONLY):
        walk = loop.walks[LoopStage.STORE_TO_SCRATCHPAD]
        _plan(unit, loop, walk, Funct.MVOUT_SPAD, _C, _I, _J, unit.element_bytes)
        walk.local = IN_ACCUMULATOR
        walk.address = field(options, 32, 32)
        end = walk.address + walk.count * unit.dim
        check_rows(machine, unit, loop.command, Role.C, Space.SCRATCHPAD, walk.address, end)
        _check_matrix(machine, unit, loop, Role.C, 0)
        if unit.is_mx:
            edge = loop.command.block_edge
            walk.count = -(-walk.count * edge * edge // (STORE_GROUPS * GROUP))
    elif loop.addresses[_C] != 0:
        is_full = flag(loop.command.rs1, _FULL_C)
        walk = loop.walks[LoopStage.STORE_TO_MEMORY]
        _plan(
            unit,
            loop,
            walk,
            Funct.MVOUT,
            _C,
            _I,
            _J,
            unit.accumulator_bytes if is_full else unit.element_bytes,
        )
        walk.local = IN_ACCUMULATOR | IS_RAW * is_full
        _check_matrix(machine, unit, loop, Role.C, 0)


@outlined
def _check_fields(machine: Machine, unit: Gemmini, loop: LoopSlot, stage: int, addresses_funct: int) -> None:
    """A slot's addresses and strides have no value after reset. One row of blocks needs no stride."""
    strides_funct = (
        Funct.LOOP_STRIDES_AB if addresses_funct == Funct.LOOP_ADDRESSES_AB else Funct.LOOP_STRIDES_DC
    )
    walk = loop.walks[stage]
    if not flag(loop.functs_taken, addresses_funct):
        complain_of_operand(machine, unit, loop.command, Misuse.UNSET_LOOP_FIELD, 0, addresses_funct, 0)
    elif not flag(loop.functs_taken, strides_funct) and walk.count != 0 and walk.height > 1:
        complain_of_operand(machine, unit, loop.command, Misuse.UNSET_LOOP_FIELD, 0, strides_funct, 0)


@inlined
def _start(machine: Machine, unit: Gemmini, loop: LoopSlot, command: Command) -> None:
    loop.command = command
    for stage in range(LOOP_STAGE_COUNT):
        loop.walks[stage].count = loop.walks[stage].generated = 0
    if command.rs2 & _SKIP_ALL == _SKIP_ALL:
        complain(machine, unit, command, Misuse.NO_STAGES)
    if flag(command.rs2, _RESIDUAL):
        complain(machine, unit, command, Misuse.UNSUPPORTED_OPTION)
    for axis in range(3):
        if _blocks(loop, axis) == 0 or _padding(loop, axis) >= unit.dim:
            complain_of_operand(machine, unit, command, Misuse.BAD_BOUNDS, 0, loop.bounds, loop.padding)
    _plan_operands(machine, unit, loop)
    _plan_sums(machine, unit, loop)
    if not flag(command.rs2, SKIP_STORE):
        _plan_store(machine, unit, loop)
    if not flag(command.rs2, _SKIP_A):
        _check_fields(machine, unit, loop, LoopStage.LOAD_A, Funct.LOOP_ADDRESSES_AB)
    if not flag(command.rs2, _SKIP_B):
        _check_fields(machine, unit, loop, LoopStage.LOAD_B, Funct.LOOP_ADDRESSES_AB)
    if not flag(command.rs2, _SKIP_D):
        _check_fields(machine, unit, loop, LoopStage.LOAD_D, Funct.LOOP_ADDRESSES_DC)
    if not flag(command.rs2, SKIP_STORE) and not flag(command.rs2, _SCRATCHPAD_ONLY):
        _check_fields(machine, unit, loop, LoopStage.STORE_TO_MEMORY, Funct.LOOP_ADDRESSES_DC)
    reaches_past_array = loop.walks[LoopStage.LOAD_D].count + loop.walks[LoopStage.STORE_TO_MEMORY].count != 0
    if unit.is_mx and (reaches_past_array or unit.c_half != 0):
        complain(machine, unit, command, Misuse.UNSUPPORTED_OPTION)
    unit.loops_started += is_running(machine)


@outlined
def take_loop_command(machine: Machine, unit: Gemmini, command: Command) -> None:
    """Set up or start the next loop, whose slot must be free. The slot keeps what is not set again."""
    loop = loop_number(unit, unit.loops_started)
    funct = command.funct
    loop.functs_taken |= 1 << funct
    if funct == Funct.LOOP:
        _start(machine, unit, loop, command)
    elif funct == Funct.LOOP_BOUNDS:
        loop.padding = command.rs1
        loop.bounds = command.rs2
    elif funct == Funct.LOOP_ROWS:
        loop.a_start = command.rs1 & WORD_MASK
        loop.b_end = command.rs2 & WORD_MASK
    else:
        values = loop.addresses if funct in _ADDRESSES else loop.strides
        first = 0 if funct == Funct.LOOP_ADDRESSES_AB or funct == Funct.LOOP_STRIDES_AB else 2
        values[first] = command.rs1 & WORD_MASK
        values[first + 1] = command.rs2 & WORD_MASK


@inlined
def retire_loop(machine: Machine, unit: Gemmini) -> None:
    if unit.running_loops > 0:
        unit.running_loops -= 1
    elif unit.generation == 3:
        complain(machine, unit, loop_number(unit, unit.loops_retired).command, Misuse.UNCOUNTED_LOOP)
    unit.loops_retired += 1


@inlined
def _descriptor(local: int, rows: int, columns: int) -> int:
    return rows << 48 | columns << 32 | local


@inlined
def _generate_move(unit: Gemmini, walk: Walk, command: Command) -> None:
    dim = unit.dim
    if walk.goes_by_rows:
        y, group = divmod(walk.generated, _groups(walk))
    else:
        group, y = divmod(walk.generated, walk.height)
    x = group * walk.group
    rows = dim - walk.missing_rows * (y == walk.height - 1)
    columns = min(walk.group * dim, (walk.width - x) * dim - walk.missing_columns)
    offset = (y * walk.width + x) * dim
    if walk.funct == Funct.MVOUT_SPAD:
        far_side = 1 << 32 | walk.address + offset
    else:
        far_side = walk.address + (y * walk.stride + x) * dim * walk.size
    set_command(command, walk.funct, far_side, _descriptor(walk.local + offset, rows, columns))


@inlined
def _extent(unit: Gemmini, loop: LoopSlot, axis: int, block: int) -> int:
    return unit.dim - _padding(loop, axis) * (block == _blocks(loop, axis) - 1)


@inlined
def row_blocks(loop: LoopSlot) -> int:
    return _blocks(loop, _I)


@inlined
def a_block_step(unit: Gemmini, loop: LoopSlot) -> int:
    """The rows from one value of i to the next."""
    return unit.dim * (1 if flag(loop.command.rs2, _TRANSPOSE_A) else _blocks(loop, _K))


@inlined
def c_block_step(unit: Gemmini, loop: LoopSlot) -> int:
    return unit.dim * _blocks(loop, _J)


@inlined
def _generate_product(unit: Gemmini, loop: LoopSlot, number: int, command: Command) -> None:
    """A preload and a compute for each block; the weights stay in the array for all values of i."""
    size_i, size_j, size_k = _blocks(loop, _I), _blocks(loop, _J), _blocks(loop, _K)
    rest, i = divmod(number >> 1, size_i)
    k, j = divmod(rest, size_j)
    options = loop.command.rs2
    dim = unit.dim
    if number & 1 == 0:
        b = loop.b_row + (j * size_k + k if flag(options, _TRANSPOSE_B) else k * size_j + j) * dim
        adds = k > 0 or flag(loop.command.rs1, ACCUMULATES)
        c = IN_ACCUMULATOR | ADDS * adds | loop.c_row + i * c_block_step(unit, loop) + j * dim
        columns = _extent(unit, loop, _J, j)
        weights = _descriptor(b if i == 0 else NOWHERE, _extent(unit, loop, _K, k), columns)
        set_command(command, Funct.PRELOAD, weights, _descriptor(c, _extent(unit, loop, _I, i), columns))
    else:
        a = (
            loop.a_row
            + i * a_block_step(unit, loop)
            + (k * size_i if flag(options, _TRANSPOSE_A) else k) * dim
        )
        inputs = _descriptor(a, _extent(unit, loop, _I, i), _extent(unit, loop, _K, k))
        funct = Funct.COMPUTE_PRELOADED if i == 0 else Funct.COMPUTE_ACCUMULATED
        set_command(command, funct, inputs, _descriptor(NOWHERE, dim, dim))


@outlined
def generate(unit: Gemmini, loop: LoopSlot, stage: int, command: Command) -> None:
    """Write out a stage's next command."""
    walk = loop.walks[stage]
    command.core, command.warp, command.pc = loop.command.core, loop.command.warp, loop.command.pc
    command.word = loop.command.word
    command.order = loop.command.order
    command.is_from_loop = True
    command.matrix = walk.address
    if stage == LoopStage.COMPUTE:
        command.matrix = loop.bounds
        _generate_product(unit, loop, walk.generated, command)
    elif unit.is_mx and stage == LoopStage.STORE_TO_SCRATCHPAD:
        command.matrix = loop.bounds
        command.order.open_loop = command.order.overwriting_loop
        set_command(command, walk.funct, walk.address, walk.generated << 32 | loop.bounds & WORD_MASK)
    else:
        _generate_move(unit, walk, command)
    walk.generated += 1


@inlined
def is_done(walk: Walk) -> bool:
    return walk.generated == walk.count


@inlined
def _has_loaded(walk: Walk, k: int, other: int) -> bool:
    if is_done(walk):
        return True
    if walk.goes_by_rows:
        return k * _groups(walk) + other // walk.group < walk.generated
    return k // walk.group * walk.height + other < walk.generated


@inlined
def next_k(walk: Walk) -> int:
    """How far along K the loading of A or B has come."""
    return (
        walk.generated // _groups(walk) if walk.goes_by_rows else walk.generated // walk.height * walk.group
    )


@inlined
def is_overwriting(loop: LoopSlot) -> bool:
    """Whether it has yet to generate products that replace the accumulator's sums."""
    products = loop.walks[LoopStage.COMPUTE]
    is_first_pass = products.generated < 2 * _blocks(loop, _I) * _blocks(loop, _J)
    return not is_done(products) and is_first_pass and not flag(loop.command.rs1, ACCUMULATES)


@outlined
def follows_its_inputs(loop: LoopSlot, stage: int) -> bool:
    """Whether the loop has generated all that a stage's next command depends on. Other loops do not count."""
    if stage in LOAD_STAGES:
        return True
    if not is_done(loop.walks[LoopStage.LOAD_D]):
        return False
    size_i, size_j = _blocks(loop, _I), _blocks(loop, _J)
    products = loop.walks[LoopStage.COMPUTE]
    walk = loop.walks[stage]
    if stage == LoopStage.COMPUTE:
        rest, i = divmod(walk.generated >> 1, size_i)
        k, j = divmod(rest, size_j)
        return _has_loaded(loop.walks[LoopStage.LOAD_A], k, i) and _has_loaded(
            loop.walks[LoopStage.LOAD_B], k, j
        )
    group, i = divmod(walk.generated, size_i)
    j = min((group + 1) * walk.group, size_j) - 1
    return is_done(products) or ((_blocks(loop, _K) - 1) * size_j + j) * size_i + i < products.generated >> 1
