"""Arrays on their way into the machine: type names, conversion by value, and files."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from simt._errors import SimtError, suggest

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

        return np.dtype(ml_dtypes.bfloat16)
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
    return array if array.dtype.isnative and array.flags.c_contiguous else _normalised(array)


def _normalised(array: Array) -> Array:
    return array.astype(dtype_of(array.dtype), order="C")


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
    try:
        check_size(file.stat().st_size, f"'{file}'", "split it into smaller files")
        with file.open("rb") as stream:
            head = stream.read(len(_NPY_MAGIC))
            if head != _NPY_MAGIC and file.suffix.lower() != ".npy":
                return head + stream.read(MAX_BYTES)
    except OSError as error:
        raise unreadable(file, error) from error
    return _read_npy(file)


def _read_npy(file: Path) -> Array:
    try:
        # Mapping checks the header's shape against the file's size before any memory is taken.
        array = np.array(np.lib.format.open_memmap(file, mode="r"))  # type: ignore[no-untyped-call,unused-ignore]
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


def unreadable(file: Path, error: OSError) -> SimtError:
    """The error for a file that could not be opened."""
    cure = "give the path of a file that you can read"
    if isinstance(error, FileNotFoundError) and os.access(file.parent, os.R_OK):
        hint = suggest(file.name, (entry.name for entry in file.parent.iterdir()))
        cure = hint if hint.startswith("did you mean") else cure
    return SimtError(f"cannot read the file: {error.strerror}", str(file), cure)
