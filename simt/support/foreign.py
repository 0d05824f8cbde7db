"""Telling a raw data file from one in a format that simt does not read."""

import re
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
    "a pickle": rb"\x80[\x04\x05]\x95.{4}\0{4}[\x8c\]}(]|\x80[\x02\x03]cnumpy",
}
# Only those with a signature of three bytes or more: raw numbers would match a shorter one now and then.
_ARCHIVES = ("zip", "tar", "gz", "bz2", "xz", "zst", "7z", "rar", "lz4")

_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19\x1b-\x1f\x7f]")
_SEPARATORS = re.compile(rb'[\s,;\[\]"]+')
_NUMBER = re.compile(rb"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|0x[\da-f]+|nan|inf)", re.IGNORECASE)


def refuse_foreign(file: Path, content: bytes) -> None:
    """Taken as raw bytes, text or an archive would give wrong numbers and no error."""
    if kind := _BY_SUFFIX.get(file.suffix.lower()) or _kind_of(content[:_SAMPLE_BYTES]):
        array = "numpy.loadtxt(FILE)" if "text" in kind else "ARRAY"
        array = "numpy.load(FILE)[NAME]" if ".npz" in kind else array
        cure = f"save its values as .npy: numpy.save('x.npy', {array})"
        raise SimtError(f"the data file is {kind}, and simt reads only .npy and raw binary", str(file), cure)


def _kind_of(sample: bytes) -> str | None:
    import filetype

    for extension in _ARCHIVES:
        if filetype.get_type(ext=extension).match(sample):
            return f"a {extension} archive"
    for kind, start in _BY_START.items():
        if re.match(start, sample, re.DOTALL):
            return kind
    return _TEXT if _is_text(sample) else None


def _is_text(sample: bytes) -> bool:
    """Printable bytes alone prove nothing: an array filled with 12.078431 reads "AAAA"."""
    if sample.startswith(_WIDE_MARKS):
        sample = sample.replace(b"\0", b"")[2:]
    sample = sample.removeprefix(b"\xef\xbb\xbf")
    if _CONTROL.search(sample):
        return False
    words = [word for word in _SEPARATORS.split(sample) if word]
    if len(words) > 1 and all(map(_NUMBER.fullmatch, words)):
        return True
    is_mostly_utf8 = len(sample.decode("utf-8", "ignore").encode()) >= 0.9 * len(sample)
    lines = len(re.findall(rb"\S *[\r\n]", sample))
    # A few raw numbers can look like one short line by chance.
    is_likely = len(sample) >= 24 or lines > 2 or re.search(rb"\d\r?\n\Z", sample) is not None
    return is_mostly_utf8 and lines > 0 and is_likely
