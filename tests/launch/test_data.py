"""Data on its way in: files, typed loads, foreign arrays and limits."""

import bz2
import gzip
import io
import lzma
import pickle
import struct
import tarfile
import zlib

import ml_dtypes
import numpy as np
import pytest

import simt
from simt.lang import Device, In, InOut, Out, kernel
from simt.launch.finding import find_kernel
from simt.launch.job import JobRequest
from simt.launch.parameters import Parameter
from simt.support.arrays import by_value, read_file
from simt.target.config import load_config

TABLE = "1.5,2\n-3e2,4\n"


def zipped():
    np.savez(stream := io.BytesIO(), x=np.ones(4))
    return stream.getvalue()


FOREIGN = {
    **{code: (TABLE.encode(code), "text") for code in ("ascii", "utf-8-sig", "utf-16", "utf-32")},
    **{code: ((TABLE * 2).encode(code), "text") for code in ("utf-16-le", "utf-16-be", "utf-32-le")},
    "json": (b'{"a": [0.0, 1.0, 2.0, 3.0]}', "text"),
    "initialiser": (b"{1.0f, 2.0f}", "text"),
    "repr": (repr(np.arange(8.0)).encode(), "text"),
    "hex line": (np.arange(4.0).tobytes().hex().encode(), "text"),
    "bare number": (b"1.25", "text"),
    "one number many times": (b"1.0\n" * 64, "text"),
    "zlib": (zlib.compress(bytes(16)), "zlib"),
    "lzma": (lzma.compress(bytes(16), lzma.FORMAT_ALONE), "lzma"),
    "ar": (b"!<arch>\n" + bytes(60), "ar"),
    "old pickle": (pickle.dumps([1.0], 3), "pickle"),
    "one line": (b"1 2 3 4 ", "text"),
    "one number": (b"1.5\n", "text"),
    "list": (b"[1.0, 2.0]", "text"),
    "header": (("Größe;Wert\r\n" + "1,5;2,5\r\n" * 4).encode("cp1252"), "text"),
    "empty column": (b"a,b\n1,\n2,\n", "text"),
    "wide digits": (("\uff11\uff12\n" * 4).encode(), "text"),
    "hex words": (b"3f800000\n40000000\nbf800000\n", "text"),
    "zip": (zipped(), "zip"),
    "gz": (gzip.compress(bytes(16), mtime=0), "gz"),
    "bz2": (bz2.compress(bytes(16)), "bz2"),
    "xz": (lzma.compress(bytes(16)), "xz"),
    "tar": (tarfile.TarInfo("x").tobuf(), "tar"),
    "pickle": (pickle.dumps(np.ones(4)), "pickle"),
    "safetensors": (struct.pack("<Q", 24) + b'{"x":{"dtype":"F32"}}   ' + bytes(16), "safetensors"),
}


@pytest.mark.parametrize("name", ["x", "x.bin"])
@pytest.mark.parametrize("form", FOREIGN)
def test_text_and_archives_are_refused_under_any_name(tmp_path, name, form):
    content, kind = FOREIGN[form]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(simt.SimtError, match=rf"is an? (archive \()?{kind}"):
        read_file(tmp_path / name)


@pytest.mark.parametrize(("name", "kind"), [("x.CSV", "CSV"), ("x.txt", "text"), ("x.npz", r"\.npz")])
def test_a_name_can_give_the_format(tmp_path, name, kind):
    (tmp_path / name).write_bytes(TABLE.encode("utf-16-le"))
    with pytest.raises(simt.SimtError, match=kind):
        read_file(tmp_path / name)


def test_raw_files_stay_raw(tmp_path):
    rng = np.random.default_rng(0)
    contents = [b"", b"AAAA" * 64, b"\n" * 64, b"MZ\0\0", b"\xff\xfe\xff\xff", b"\x1f\x9d\x80?"]
    contents += [np.array([49, 10, 50, 32], dtype).tobytes() for dtype in ("i2", "i4")]
    for dtype in ("f4", "f2", ml_dtypes.bfloat16):
        contents += [np.full(64, fill, dtype).tobytes() for fill in (0.02, 0.11, 0.54, 0.55, 0.9, 1.01, 138)]
    for dtype in ("f4", "f2", ml_dtypes.bfloat16, "i4", "u1"):
        contents += [rng.uniform(0, 100, size).astype(dtype).tobytes() for size in (1, 2, 8, 64) * 10]
    for content in contents:
        (tmp_path / "x.dat").write_bytes(content)
        assert read_file(tmp_path / "x.dat") == content


def test_printable_bytes_are_raw_in_a_bin_file_and_elsewhere_the_refusal_gives_a_way_through(tmp_path):
    pixels = np.random.default_rng(0).integers(32, 127, 256, np.uint8)
    for name in ("x.bin", "x.dat"):
        pixels.tofile(tmp_path / name)
    assert read_file(tmp_path / "x.bin") == pixels.tobytes()
    with pytest.raises(simt.SimtError, match=r"numpy\.fromfile"):
        read_file(tmp_path / "x.dat")


def test_big_endian_bf16_is_read_by_value(tmp_path):
    big = np.dtype(ml_dtypes.bfloat16).newbyteorder(">")
    array = np.frombuffer(bytes.fromhex("3f80 c020"), big)
    np.save(tmp_path / "x.npy", array)
    assert by_value(array, "x").tolist() == read_file(tmp_path / "x.npy").tolist() == [1.0, -2.5]


def test_a_file_of_two_arrays_is_refused(tmp_path):
    with (tmp_path / "x.npy").open("wb") as stream:
        np.save(stream, [1])
        np.save(stream, [2])
    with pytest.raises(simt.SimtError, match="several arrays"):
        read_file(tmp_path / "x.npy")


@pytest.fixture
def stop(tmp_path):
    (tmp_path / "stop.bin").write_bytes(bytes.fromhex("0b000000"))
    return tmp_path / "stop.bin"


@pytest.fixture(params=["loads", "host.load"])
def loaded(request, stop):
    def first_bytes(where, data):
        @simt.host_side()
        def host_side(host):
            host.program(stop)
            host.load(where, data)

        kernel, loads = (stop, {where: data}) if request.param == "loads" else (host_side, {})
        return (
            simt.run(kernel, loads=loads, dumps={"x": "0x1000:u8:16"}, functional=True).tiles["x"].tobytes()
        )

    return first_bytes


@pytest.mark.parametrize(("dtype", "code"), [("f32", "f"), ("f16", "e"), ("f64", "d"), ("i8", "b")])
def test_a_load_converts_to_the_type_that_it_names(loaded, dtype, code):
    assert loaded(f"0x1000:{dtype}", np.array([1.0, -2.0])) == struct.pack(f"<2{code}", 1, -2).ljust(
        16, b"\0"
    )


class Tensor:
    def __array__(self, dtype=None, copy=None):
        raise TypeError("Got unsupported ScalarType BFloat16")


@pytest.mark.parametrize(
    ("where", "data", "message"),
    [
        (0x1000, np.ones(2), "(?s)float64.*'0x1000:f32'"),
        (0x1000, [1, 2], "(?s)int64.*'0x1000:i32'"),
        ("0x1000:u8", [1, 256], r"element \[1\] is 256"),
        ("0x1000:i32", 1.5, "i32 cannot hold"),
        ("0x1000:f33", [1], "unknown element type 'f33'"),
        ("0x1000:f32", bytes(8), "raw bytes have no element type"),
        (0x1000, Tensor(), r"(?s)BFloat16.*\.float\(\)"),
        (0x1000, np.broadcast_to(np.float32(0), 10**12), "the limit is"),
        ("0x1000:i32", range(10**12), "the limit is"),
        ("0x1000:f64", np.broadcast_to(np.uint8(0), 2**27 + 1), "the limit is"),
    ],
)
def test_a_load_that_cannot_be_right_is_refused(loaded, where, data, message):
    with pytest.raises(simt.SimtError, match=message):
        loaded(where, data)


def test_an_empty_file_is_no_load(loaded, tmp_path):
    (tmp_path / "x.bin").touch()
    with pytest.raises(simt.SimtError, match="is empty"):
        loaded(0x1000, tmp_path / "x.bin")


def test_inputs_that_are_too_large_together_are_refused_unread():
    gigabyte = np.broadcast_to(np.float32(0), (1, 2**22, 1, 64))
    with pytest.raises(simt.SimtError, match="the inputs takes 3,221,225,472 bytes"):
        find_kernel("flash_attention").job(JobRequest(load_config(), inputs=dict.fromkeys("qkv", gigabyte)))


def test_tiles_that_are_too_large_together_are_refused(stop):
    with pytest.raises(simt.SimtError, match="with 'b', the data of the tiles takes 2,147,483,648 bytes"):
        simt.run(stop, dumps=dict.fromkeys("abcd", f"0:u8:{2**30}"))


@kernel
def mix(a: In("f32[2]"), b: In("f32[2]"), c: InOut("f32[2]"), d: Out("f32[2]")):
    d[:] = a + b + c
    c[:] = 0.0


def test_only_arguments_that_are_read_may_share_a_device_array():
    device = Device()
    arrays = {name: device.array([1.0, 2.0]) for name in "abcd"}
    for first, second in ("ac", "ad", "cd"):
        with pytest.raises(simt.SimtError, match="are the same device array"):
            device.launch(mix, arrays | {first: arrays[second]})
    device.launch(mix, arrays | {"b": arrays["a"]}, functional=True)
    assert arrays["d"].numpy().tolist() == [3, 6]


@pytest.mark.parametrize(
    ("given", "truth"),
    [(" TRUE", True), ("false", False), ("1", True), (0, False), (np.True_, True), ("yes", None), (2, None)],
)
def test_parameters_and_configs_spell_booleans_alike(given, truth):
    key = "lsu.phantom_fences"
    for read in (Parameter("p", bool, False).parse, lambda value: load_config("radiance", {key: value})[key]):
        if truth is None:
            with pytest.raises(simt.SimtError, match="true or false"):
                read(given)
        else:
            assert read(given) is truth
