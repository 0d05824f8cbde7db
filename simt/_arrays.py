"""Arrays on their way into the machine: type names, conversion by value, and files."""

import io
import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from simt._errors import SimtError
from simt._reading import read_input

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
FilePath: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = FilePath | bytes | ArrayLike

MAX_BYTES = 1 << 30
"""The largest single input, load or tile."""

_NUMPY_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_SHORT_NAMES = {long: short for short, long in _NUMPY_NAMES.items()}
_NPY_MAGIC = b"\x93NUMPY"


def dtype_of(name: DTypeLike, place: str = "") -> np.dtype[Any]:
    """The type that `f32`, `bf16`, `u8` and so on, or a NumPy type, stands for."""
    text = name if isinstance(name, str) else np.dtype(name).name
    numpy_name = _NUMPY_NAMES.get(text, text)
    if numpy_name not in _SHORT_NAMES:
        raise SimtError(f"unknown element type '{text}'", place, "choose from " + ", ".join(_NUMPY_NAMES))
    if numpy_name == "bfloat16":
        import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(numpy_name)


def dtype_name(dtype: np.dtype[Any]) -> str:
    return _SHORT_NAMES[dtype.name]


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16"


def shape_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def check_size(size: int, what: str, cure: str) -> None:
    if size > MAX_BYTES:
        raise SimtError(f"{what} takes {size:,} bytes, and the limit is {MAX_BYTES:,}", cure=cure)


def by_value(values: ArrayLike, place: str) -> Array:
    """`values` in row-major order and native byte order, whatever their layout was."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise SimtError(f"not an array: {error}", place, "give a NumPy array") from error
    if array.dtype.kind == "b":
        array = array.astype(np.uint8)
    if array.dtype.name not in _SHORT_NAMES:
        raise SimtError(f"cannot use elements of type {array.dtype}", place, "give integers or real numbers")
    return array.astype(dtype_of(array.dtype), order="C", copy=False)


def converted(array: Array, dtype: np.dtype[Any], place: str) -> Array:
    """`array` as `dtype`. Rounding is allowed; overflow and dropped fractions are not."""
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        lost = np.isfinite(array) & ~np.isfinite(result) if is_float(dtype) else result != array
    if lost.any():
        index = tuple(int(i) for i in np.argwhere(lost)[0])
        raise SimtError(
            f"element {list(index)} is {array[index]}, which {dtype_name(dtype)} cannot hold",
            place,
            f"give values that fit {dtype_name(dtype)}",
        )
    return result


def read_file(path: FilePath) -> Array | bytes:
    """The array in a .npy file, or the bytes of any other file."""
    file = Path(path)
    content = read_input(file, "data file", limit_mib=MAX_BYTES >> 20)
    return (
        _parse_npy(content, file) if file.suffix.lower() == ".npy" or content[:6] == _NPY_MAGIC else content
    )


def _parse_npy(content: bytes, file: Path) -> Array:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # a damaged header surfaces as any of several parser errors
        raise SimtError(
            f"not a whole .npy file of numbers ({error})", str(file), "save it again with numpy.save"
        ) from error
    # The .npy format has no name for bf16: NumPy saves it as two opaque bytes.
    if array.dtype.kind == "V" and array.dtype.itemsize == 2 and array.dtype.names is None:
        array = array.view(dtype_of("bf16"))
    return by_value(array, str(file))


def read_data(data: Data, place: str) -> Array | bytes:
    """What a user gave as a file name, as bytes or as an array."""
    if isinstance(data, str | os.PathLike):
        return read_file(data)
    if isinstance(data, bytes | bytearray):
        return bytes(data)
    return by_value(data, place)
