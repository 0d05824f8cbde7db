"""Teaches numba the structs, arrays and vectors of `layout`, and `in` for a frozenset of enum members."""

import ctypes
import operator
from typing import Annotated, Any, get_args, get_origin

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
)

from simt.engine.native.layout import Array, Bytes, Fixed, Struct, Words, c_type, is_part, is_reference

INT = ir.IntType(64)
BYTE = ir.IntType(8)
ADDRESS = BYTE.as_pointer()
WORDS = ir.VectorType(ir.IntType(32), 8)
BYTES = ir.VectorType(BYTE, 32)
# The fields that some copy of the code has as a constant, and the function that their values pass through.
FOLDED: dict[tuple[type[Struct], str], str] = {}


class StructType(types.Type):
    def __init__(self, struct: type[Struct]) -> None:
        self.struct = struct
        super().__init__(f"{struct.__module__}.{struct.__name__}")


class ArrayType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Array[{element}]")


class VectorType(types.Type):
    def __init__(self, vector: ir.VectorType) -> None:
        self.vector = vector
        super().__init__(str(vector))


class SetType(types.Dummy):
    def __init__(self, members: frozenset[int]) -> None:
        self.members = members
        super().__init__(f"Set{sorted(map(int, members))}")


register_model(SetType)(models.OpaqueModel)
typeof_impl.register(frozenset)(lambda members, context: SetType(members))


@register_model(StructType)
@register_model(ArrayType)
@register_model(VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, getattr(numba_type, "vector", ADDRESS))


_PLAIN_TYPES = {
    int: types.int64,
    bool: types.boolean,
    float: types.float64,
    None: types.none,
    type(None): types.none,
    Words: VectorType(WORDS),
    Bytes: VectorType(BYTES),
}


def numba_type(annotation: Any) -> Any:
    """The type that a value with this annotation has in compiled code."""
    if get_origin(annotation) is Annotated:
        return numba_type(get_args(annotation)[0])
    if get_origin(annotation) is Array:
        return ArrayType(get_args(annotation)[0])
    if isinstance(annotation, types.Type):
        return annotation
    return _PLAIN_TYPES[annotation] if annotation in _PLAIN_TYPES else StructType(annotation)


def _stored_type(annotation: Any) -> ir.Type | None:
    """What memory holds; None for a nested struct or array, whose value is its own address."""
    stored = c_type(annotation)
    if annotation is Bytes:
        return BYTES
    if stored is ctypes.c_void_p or is_reference(annotation):
        return ADDRESS
    if issubclass(stored, (ctypes.Structure, ctypes.Array)):
        return None
    return ir.IntType(8 * ctypes.sizeof(stored))


def load_value(builder: Any, address: Any, annotation: Any) -> Any:
    stored = _stored_type(annotation)
    if stored is None:
        return address
    value = builder.load(builder.bitcast(address, stored.as_pointer()), align=1)
    if is_part(annotation) or annotation == Fixed:
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    if annotation is bool:
        return builder.trunc(value, ir.IntType(1))
    if isinstance(stored, ir.IntType):
        return builder.sext(value, INT) if c_type(annotation) is ctypes.c_int32 else builder.zext(value, INT)
    return value


def _store(builder: Any, address: Any, annotation: Any, value: Any) -> None:
    stored = _stored_type(annotation)
    if stored is None:  # assigning a nested struct copies it
        stored = ir.VectorType(BYTE, ctypes.sizeof(c_type(annotation)))
        value = builder.load(builder.bitcast(value, stored.as_pointer()), align=1)
    elif isinstance(stored, ir.IntType):
        value = builder.zext(value, stored) if annotation is bool else builder.trunc(value, stored)
    builder.store(value, builder.bitcast(address, stored.as_pointer()), align=1)


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        field = owner.struct.layout.get(name)
        return field and numba_type(field.annotation)


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, owner: StructType, struct: Any, name: str) -> Any:
    offset, annotation = owner.struct.layout[name]
    value = load_value(builder, builder.gep(struct, [INT(offset)], inbounds=True), annotation)
    if symbol := FOLDED.get((owner.struct, name)):
        folding = cgutils.get_or_insert_function(builder.module, ir.FunctionType(INT, [INT]), symbol)
        return builder.trunc(builder.call(folding, [builder.zext(value, INT)]), value.type)
    return value


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    if (signature.args[0].struct, name) in FOLDED:
        raise TypeError(f"{name} is folded into the code, so only the host may set it")
    offset, annotation = signature.args[0].struct.layout[name]
    value = context.cast(builder, arguments[1], signature.args[1], numba_type(annotation))
    _store(builder, builder.gep(arguments[0], [INT(offset)], inbounds=True), annotation, value)


def _type_array_operator(operation: Any, describe: Any) -> None:
    def generic(self: Any, arguments: Any, keywords: Any) -> Any:
        array = arguments[0]
        return describe(array, numba_type(array.element)) if isinstance(array, ArrayType) else None

    templates.infer_global(operation)(type("Template", (templates.AbstractTemplate,), {"generic": generic}))


_type_array_operator(operator.add, lambda array, element: array(array, types.int64))
_type_array_operator(operator.getitem, lambda array, element: element(array, types.int64))
_type_array_operator(operator.setitem, lambda array, element: types.none(array, types.int64, element))


@lower_builtin(operator.add, ArrayType, types.int64)
def _element_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    size = ctypes.sizeof(c_type(signature.args[0].element))
    return builder.gep(arguments[0], [builder.mul(arguments[1], INT(size))], inbounds=True)


@lower_builtin(operator.getitem, ArrayType, types.int64)
def _get_element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return load_value(
        builder, _element_address(context, builder, signature, arguments), signature.args[0].element
    )


@lower_builtin(operator.setitem, ArrayType, types.int64, types.Any)
def _set_element(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    address = _element_address(context, builder, signature, arguments)
    _store(builder, address, signature.args[0].element, arguments[2])


@templates.infer_global(operator.contains)
class _Membership(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        return types.boolean(arguments[0], types.int64) if isinstance(arguments[0], SetType) else None


@lower_builtin(operator.contains, SetType, types.int64)
def _contains(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """One comparison if the members happen to be neighbours, and else the test of a bit as well."""
    members = signature.args[0].members
    low, span = int(min(members)), max(members) - min(members) + 1
    offset = builder.sub(arguments[1], INT(low))
    is_near = builder.icmp_unsigned("<", offset, INT(span))
    if len(members) == span:
        return is_near
    bits = ir.IntType(max(span, 64))(sum(1 << member - low for member in members))
    bit = builder.trunc(builder.lshr(bits, builder.zext(offset, bits.type)), is_near.type)
    return builder.select(is_near, bit, is_near)
