"""Telling a raw data file from one in a format that simt does not read."""

import re
import zlib
from contextlib import suppress
from pathlib import Path

from simt.support.errors import SimtError

_SAMPLE_BYTES = 1 << 16
_TEXT = "a text file"
_BY_SUFFIX = {
    suffix: kind
    for kind, suffixes in {
        _TEXT: ".txt .text",
        "a CSV text file": ".csv .tsv",
        "a JSON text file": ".json .jsonl",
        "a hex text file": ".hex .ihex .memh",
        "a NumPy .npz (zip) archive": ".npz",
        "a PyTorch archive": ".pt .pth",
        "a pickle": ".pkl .pickle",
        "a spreadsheet": ".xls .xlsx .ods",
    }.items()
    for suffix in suffixes.split()
}
# Formats for arrays, which the filetype library lacks.
_BY_START = {
    "an HDF5 file": rb"\x89HDF\r\n",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a safetensors file": rb'.{4}\0{4}\{\s*"[ -~]+"\s*:\s*\{',
    "a Parquet file": rb"PAR1\x15",
    "an Arrow file": rb"ARROW1\0\0",
    "a pickle": rb"\x80[\x04\x05]\x95.{4}\0{4}[\x8c\]}(]|\x80[\x02\x03](cnumpy|[\]}]q\0)",
    "an archive (lzma)": rb"\]\0\0..\xff{8}\0",
}
# Only those with a signature of three bytes or more: raw numbers would match a shorter one now and then.
_ARCHIVES = ("zip", "tar", "gz", "bz2", "xz", "zst", "7z", "rar", "lz4", "ar")

_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_WIDE = re.compile(rb"\0{0,3}([^\0]\0|[^\0]\0{3}){8,}[^\0]?")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19\x1c-\x1f\x7f]")
_WORD = re.compile(rb'[^\s,;\[\](){}"]+')
_NUMBER = re.compile(rb"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?f?|0x[\da-f]+|[\da-f]{8,}|nan|inf)", re.I)


def refuse_foreign(file: Path, content: bytes) -> None:
    """Taken as raw bytes, text or an archive would give wrong numbers and no error."""
    suffix = file.suffix.lower()
    if kind := _BY_SUFFIX.get(suffix) or _kind_of(content[:_SAMPLE_BYTES], suffix == ".bin"):
        array = "numpy.loadtxt(FILE)" if "text" in kind else "ARRAY"
        array = "numpy.load(FILE)[NAME]" if ".npz" in kind else array
        cure = (
            f"save its values as .npy: numpy.save('x.npy', {array}); "
            "if its bytes are the data: numpy.save('x.npy', numpy.fromfile(FILE, TYPE))"
        )
        raise SimtError(f"the data file is {kind}, and simt reads only .npy and raw binary", str(file), cure)


def _kind_of(sample: bytes, is_named_raw: bool) -> str | None:
    import filetype

    for extension in _ARCHIVES:
        if filetype.get_type(ext=extension).match(sample):
            return f"an archive ({extension})"
    for kind, start in _BY_START.items():
        if re.match(start, sample, re.DOTALL):
            return kind
    with suppress(zlib.error):
        (stream := zlib.decompressobj()).decompress(sample)
        if stream.eof or len(sample) == _SAMPLE_BYTES:
            return "an archive (zlib)"
    return _TEXT if _is_text(sample, is_named_raw) else None


def _is_text(sample: bytes, is_named_raw: bool) -> bool:
    """Printable bytes alone prove nothing: an array filled with 12.078431 reads "AAAA"."""
    is_fill = len(sample) >= 16 and sample[8:] == sample[:-8]
    may_be_integers = _WIDE.fullmatch(sample) is not None
    if may_be_integers or sample.startswith(_WIDE_MARKS):
        sample = sample.replace(b"\0", b"")[0 if may_be_integers else 2 :]
    sample = sample.removeprefix(b"\xef\xbb\xbf")
    if _CONTROL.search(sample) or len(sample.decode("utf-8", "ignore").encode()) < 0.9 * len(sample):
        return False
    words = _WORD.findall(sample)
    numbers = sum(_NUMBER.fullmatch(word) is not None for word in words)
    if is_fill or may_be_integers:
        return numbers > max(1, len(words) / 2) and re.search(rb"[\n ,]", sample) is not None
    lines = len(re.findall(rb"\S *[\r\n]", sample))
    if len(sample) < 16:  # a few raw numbers are often printable by chance
        return (len(sample) > 2 and 0 < numbers == len(words)) or (numbers > 0 and lines > 1)
    return not is_named_raw or lines > 0 or numbers > len(words) / 4
