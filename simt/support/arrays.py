"""Arrays on their way into the machine: type names, conversion by value, and files."""

import io
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from simt.support.errors import SimtError
from simt.support.foreign import refuse_foreign
from simt.support.reading import read_input

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
FilePath: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = FilePath | bytes | ArrayLike

MAX_BYTES = 1 << 30
"""The largest single input, load or tile."""

MAX_TOTAL_BYTES = 2 << 30
"""The most for a run's inputs together, and for its loads."""

# What the MX matrix unit keeps in memory. ml_dtypes gives each element a byte.
_SMALL_FLOATS = {
    "e4m3": "float8_e4m3fn",
    "e3m2": "float6_e3m2fn",
    "e2m1": "float4_e2m1fn",
    "e8m0": "float8_e8m0fnu",
}
_NUMPY_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    **_SMALL_FLOATS,
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (4, 8, 16, 32, 64)},
}
_SHORT_NAMES = {long: short for short, long in _NUMPY_NAMES.items()}
_NPY_MAGIC = b"\x93NUMPY"


def dtype_of(name: DTypeLike, place: str = "") -> np.dtype[Any]:
    """The type that `f32`, `bf16`, `u8` and so on, or a NumPy type, stands for."""
    try:
        text = name if isinstance(name, str) else np.dtype(name).name
    except (TypeError, ValueError):  # such as another library's type
        text = repr(name)
    numpy_name = _NUMPY_NAMES.get(text, text)
    if numpy_name not in _SHORT_NAMES:
        raise SimtError(f"unknown element type '{text}'", place, "choose from " + ", ".join(_NUMPY_NAMES))
    if not hasattr(np, numpy_name):
        import ml_dtypes

        extension: np.dtype[Any] = np.dtype(getattr(ml_dtypes, numpy_name))
        return extension
    return np.dtype(numpy_name)


def dtype_name(dtype: np.dtype[Any]) -> str:
    return _SHORT_NAMES[dtype.name]


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16" or is_small_float(dtype)


def is_small_float(dtype: np.dtype[Any]) -> bool:
    return dtype.name in _SMALL_FLOATS.values()


def widened(array: Array) -> Array:
    """Elements of a small type in one of NumPy's own, which holds them exactly."""
    if is_small_float(array.dtype):
        return array.astype(np.float32)
    return array.astype(np.uint8) if array.dtype.name == "uint4" else array


def shape_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def check_size(size: int, what: str, cure: str, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise SimtError(f"{what} takes {size:,} bytes, and the limit is {limit:,}", cure=cure)


def check_total(items: Iterable[object], what: str) -> None:
    """Refuse too much data before any of it is read or copied."""
    check_size(sum(map(_size_unread, items)), f"the data of {what}", "give less", MAX_TOTAL_BYTES)


def _size_unread(data: object) -> int:
    if isinstance(data, str | os.PathLike):
        with suppress(OSError, ValueError):  # reading it will say what is wrong
            return Path(data).stat().st_size
    if isinstance(data, np.ndarray):  # 64-bit elements count as the 32-bit ones that they mostly become
        return data.size * min(data.itemsize, 4)
    if isinstance(data, bytes | bytearray | memoryview):
        return memoryview(data).nbytes
    return 4 * len(data) if isinstance(data, Sequence) else 0


def by_value(values: ArrayLike, place: str) -> Array:
    """`values` in row-major order and native byte order, whatever their layout was."""
    if isinstance(values, Sequence):
        check_size(_size_unread(values), place, "give a smaller array")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise SimtError(f"not an array: {error}", place, "give a NumPy array") from error
    except Exception as error:  # another library's __array__ raises whatever it likes
        cure = "give a NumPy array; for a PyTorch tensor t, that is t.detach().cpu().float().numpy()"
        raise SimtError(f"NumPy cannot read this {type(values).__name__}: {error}", place, cure) from error
    check_size(_size_unread(array), place, "give a smaller array")
    if array.dtype.kind == "b":
        array = array.astype(np.uint8)
    if array.dtype.name not in _SHORT_NAMES:
        raise SimtError(f"cannot use elements of type {array.dtype}", place, "give integers or real numbers")
    if array.dtype.name == "bfloat16" and not array.dtype.isnative:
        array = array.view(">u2").astype(np.uint16).view(dtype_of("bf16"))
    return array.astype(dtype_of(array.dtype), order="C", copy=False)


def converted(array: Array, dtype: np.dtype[Any], place: str) -> Array:
    """`array` as `dtype`. Rounding is allowed; overflow and dropped fractions are not."""
    array = widened(array)
    with np.errstate(all="ignore"):
        if is_small_float(dtype):  # with no infinity, and some with no NaN, these hide what they lose
            from ml_dtypes import finfo

            exact, limits = array.astype(np.float64), finfo(dtype)  # type: ignore[no-untyped-call]
            result = exact.astype(dtype)
            fits = (float(limits.min) <= exact) & (exact <= float(limits.max))
            lost = ~(fits | np.isnan(exact) & np.isnan(result))
        else:
            result = array.astype(dtype)
            lost = np.isfinite(array) & ~np.isfinite(result) if is_float(dtype) else widened(result) != array
    if lost.any():
        index = tuple(int(i) for i in np.unravel_index(np.argmax(lost), lost.shape))
        raise SimtError(
            f"element {list(index)} is {array[index]}, which {dtype_name(dtype)} cannot hold",
            place,
            f"give values that fit {dtype_name(dtype)}",
        )
    return result


def read_file(path: FilePath, limit_mib: int = MAX_BYTES >> 20) -> Array | bytes:
    """The array in a .npy file, or the bytes of a raw one."""
    file = Path(path)
    content = read_input(file, "data file", limit_mib=limit_mib)
    if file.suffix.lower() == ".npy" or content.startswith(_NPY_MAGIC):
        return _numbers_in_npy(content, file)
    refuse_foreign(file, content)
    return content


def load_npy(content: bytes, file: Path, cure: str = "save it again with numpy.save") -> Array:
    """The array as it was saved, of any type but objects."""
    stream = io.BytesIO(content)
    try:
        array: Array = np.lib.format.read_array(stream, allow_pickle=False)
    except Exception as error:  # a damaged header surfaces as any of several parser errors
        cause = f"this is damaged, or not a whole .npy file of numbers ({error})"
        raise SimtError(cause, str(file), cure) from error
    if stream.read(len(_NPY_MAGIC)) == _NPY_MAGIC:
        raise SimtError("the .npy file holds several arrays", str(file), "save each in a file of its own")
    return array


def _numbers_in_npy(content: bytes, file: Path) -> Array:
    array = load_npy(content, file)
    # The .npy format has no name for bf16: NumPy saves it as two opaque bytes, and ignores their order.
    if array.dtype.kind == "V" and array.dtype.itemsize == 2 and array.dtype.names is None:
        order = ">" if b"'>V2'" in content[: content.index(b"}")] else "<"
        array = array.view(f"{order}u2").astype(np.uint16).view(dtype_of("bf16"))
    if array.dtype == np.dtype("V1"):
        cause = "the elements are of a small type, which a .npy file cannot name"
        raise SimtError(cause, str(file), "save them as float32, which holds them exactly")
    return by_value(array, str(file))


def read_data(data: Data, place: str) -> Array | bytes:
    """What a user gave as a file name, as bytes or as an array."""
    if isinstance(data, str | os.PathLike):
        return read_file(data)
    if isinstance(data, bytes | bytearray):
        check_size(len(data), place, "give less")
        return bytes(data)
    return by_value(data, place)
