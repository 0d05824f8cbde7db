"""Decides which matrix products go to the tensor cores, and says why the others do not."""

from simt.lang.ir.buffers import WIDENED, Buffer, source_of
from simt.lang.ir.elements import Instance
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.mappings import HMMA_SIZES, WGMMA_DEPTH, WGMMA_SIZE, Fragments
from simt.lang.ir.statements import (
    Formula,
    MatrixProduct,
    Statement,
    TileAssign,
    axis_indices,
    step_index,
    walk,
)
from simt.lang.ir.values import Operator, Scalar, Spread, Value, bits_of, given, linear
from simt.support.errors import explain

FP16_UNIT = 2.0**-10  # the spacing of fp16 numbers, relative to their size
FP16_TOLERANCE = 2 * FP16_UNIT  # a product, and each of up to three levels of sums, is off by half a unit
WGMMA_LANES = 8
WGMMA_ALIGNMENT = 16  # elements


def half_bits(value: Value) -> Value | None:
    """The bits of a float that is an fp16 number as it stands."""
    atom = value.atom if isinstance(value, Scalar) else None
    if atom and atom.operator is Operator.NAMED and atom.detail != WIDENED:
        return half_bits(atom.operands[0])
    return atom.operands[0] if atom and (atom.operator, atom.detail) == (Operator.DECODE, "f16") else None


def _obstacle(kernel: KernelIr, product: MatrixProduct) -> tuple[str, str] | None:
    """What keeps it from the tensor cores, and the cure."""
    config, lanes = kernel.block.config, kernel.block.lanes
    style, sides = config["tensor.style"], {"left": product.left, "right": product.right}
    if style == "none":
        return "this machine has no tensor cores", ""
    if lanes not in (HMMA_SIZES if style == "hmma" else (WGMMA_LANES,)):
        return f"{style} does not work with {lanes} lanes", ""
    if not isinstance(product.start, float):
        return "the tensor cores do not multiply integers", ""
    if config["tensor.input"] == "fp32":
        return None
    if wide := [name for name, side in sides.items() if half_bits(side.value) is None]:
        which = "neither operand is" if len(wide) == 2 else f"the {wide[0]} operand is not"
        return f"the tensor cores take f16, which {which}", "use f16 tiles, or round an operand with f16(x)"
    if kernel.tolerance is not None and kernel.tolerance < FP16_UNIT:
        cause = f"the tensor cores round to fp16, too coarsely for a tolerance of {kernel.tolerance:g}"
        return cause, "give a tolerance of 1e-3 or more, or none"
    return None


def fits_tensor_cores(kernel: KernelIr, operation: TileAssign) -> bool:
    return isinstance(operation.fold, MatrixProduct) and not _obstacle(kernel, operation.fold)


def is_on_tensor_cores(statement: Statement) -> bool:
    return (
        isinstance(statement, TileAssign)
        and isinstance(statement.mapping, Fragments)
        and statement.mapping.multiplies
    )


def rounds_to_fp16(kernel: KernelIr) -> bool:
    takes_halves = kernel.block.config["tensor.input"] == "fp16"
    return takes_halves and any(map(is_on_tensor_cores, walk(kernel.body)))


def fallback_notes(kernel: KernelIr) -> list[dict[str, str]]:
    """One for each line whose product runs in FMAs."""
    no_room = "shared memory has no room to arrange its operands for wgmma", "leave 2 KiB for each warp"
    messages = []
    for each in walk(kernel.body):
        if (
            isinstance(each, TileAssign)
            and isinstance(each.fold, MatrixProduct)
            and not is_on_tensor_cores(each)
        ):
            cause, cure = _obstacle(kernel, each.fold) or no_room
            messages.append(explain(f"this product runs in FMAs: {cause}", str(each.place), cure))
    return [{"kind": "fma-product", "message": message} for message in dict.fromkeys(messages)]


def wgmma_offset(line: Value, k: Value, runs: Value = 0) -> Value:
    """Where wgmma wants a row of A, or a column of B, at step k of a run of 8."""
    return linear((runs, 8 * WGMMA_SIZE), (line, 8), (k, 1))


def read_in_place(kernel: KernelIr, operation: TileAssign, axis: int) -> Buffer | None:
    """The tile that holds the operand along this axis of the result, if wgmma can read it as it lies."""
    product, shape = operation.fold, operation.target.shape
    assert isinstance(product, MatrixProduct)
    side: Formula = (product.left, product.right)[axis]
    if any(each.bodies() for each in side.statements):
        return None
    if shape[axis] % WGMMA_SIZE or product.length % WGMMA_DEPTH:
        return None
    counts = (shape[axis] // WGMMA_SIZE, product.length // WGMMA_DEPTH, WGMMA_SIZE, 8)
    square, step, line, k = (given(f"any {n}", Spread.LANE, 0, count) for n, count in enumerate(counts))

    def stored(at: Value, depth: Value) -> tuple[Buffer, Value] | None:
        indices = {
            axis_indices(shape)[axis]: square * WGMMA_SIZE + at,
            step_index(product.length): step * WGMMA_DEPTH + depth,
        }
        bits = half_bits(Instance(indices, opens_sums=True).value(side.value))
        atom = bits.atom if isinstance(bits, Scalar) else None
        if not atom or atom.operator is not Operator.LOAD or atom.operands[-1] is not True:
            return None
        buffer = source_of(atom).buffer
        return buffer, kernel.placed(buffer).offset(atom.operands[:-1])

    first = stored(0, 0)
    if not first or not first[0].is_shared or bits_of(first[1]) % WGMMA_ALIGNMENT:
        return None
    for run in range(WGMMA_DEPTH // 8):
        other = stored(line, run * 8 + k)
        if not other or other[1] - first[1] - wgmma_offset(line, k, run) != 0:
            return None
    return first[0]
