from typing import Literal

import ml_dtypes
import numpy as np
import pytest

import simt
from simt.lang import Out, kernel
from simt.launch.finding import find_kernel
from simt.launch.job import JobRequest
from simt.target.config import load_config


@pytest.fixture
def job_of(tmp_path):
    (tmp_path / "stop.bin").write_bytes(bytes.fromhex("0b000000"))

    @simt.host_side(inputs={"x": "f32[rows, 3]", "y": "i32[rows]"})
    def sample(
        host,
        x,
        y,
        *,
        rows: int = 2,
        causal: bool = False,
        scale: float | None = None,
        style: Literal["volta", "hopper"] = "volta",
        name="out",
    ):
        host.program(tmp_path / "stop.bin")
        host.load(0x1000, x)
        host.tile(name, 0x2000, expected=x.astype(np.float64))

    return lambda **request: sample.job(JobRequest(load_config(), **request))


def test_parameters_are_parsed_by_their_declared_types(job_of):
    given = {"rows": "0x10", "causal": "False", "scale": "1e-1", "style": "hopper", "name": "7"}
    parsed = {"rows": 16, "causal": False, "scale": 0.1, "style": "hopper", "name": "7"}
    assert job_of(params=given).params == parsed


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"casual": "true"}, "did you mean 'causal'"),
        ({"rows": "2.5"}, "must be a whole number"),
        ({"rows": True}, "must be a whole number"),
        ({"causal": "maybe"}, "true or false"),
        ({"style": "kepler"}, "choose from volta, hopper"),
        ({"rows": 0}, "cannot be a size"),
        ({"rows": 10**7}, "random inputs would take 160,000,000 bytes"),
        *(({"name": name}, "cannot name a tile") for name in ("../up", "a/b", "", ".x", "NUL", "a\n")),
    ],
)
def test_bad_parameters_are_refused(job_of, params, message):
    with pytest.raises(simt.SimtError, match=message):
        job_of(params=params)


def test_random_inputs_follow_the_seed(job_of):
    first, again, other = (job_of(seed=seed).inputs["x"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_missing_input_is_refused(job_of):
    with pytest.raises(simt.SimtError, match="input 'y' is missing") as caught:
        job_of(inputs={"x": np.zeros((5, 3))})
    assert "test_host_side.py" in caught.value.place


def test_an_inputs_shape_sets_the_parameters(job_of):
    job = job_of(inputs={"x": np.zeros((5, 3)), "y": [0] * 5})
    assert (job.params["rows"], job.inputs["y"].shape) == (5, (5,))
    assert (job.tiles[0].shape, job.tiles[0].dtype) == ((5, 3), np.float32)


@pytest.mark.parametrize("dtype", [">f4", "<f8", ">i2", ml_dtypes.bfloat16])
@pytest.mark.parametrize("order", "CF")
def test_npy_inputs_load_by_value(job_of, tmp_path, dtype, order):
    np.save(tmp_path / "x.npy", np.arange(6).reshape(2, 3).astype(dtype, order=order))
    assert (
        job_of(inputs={"x": tmp_path / "x.npy", "y": [1, 2]}).loads[0].data
        == np.arange(6, dtype="<f4").tobytes()
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"z": [1]}, "no input 'z'"),
        ({"x": np.zeros(3)}, "2 dimensions"),
        ({"x": np.zeros((2, 4))}, r"is 2x4, but must be \[rows, 3\]"),
        ({"x": np.zeros((2, 3)), "y": [1, 2, 3]}, "input 'x' makes rows 2"),
        ({"x": np.full((2, 3), 1e300)}, "f32 cannot hold"),
        ({"y": [1, 2.5]}, "i32 cannot hold"),
        ({"y": ["a", "b"]}, "cannot use elements"),
        ({"y": b"123"}, "3 raw bytes"),
    ],
)
def test_bad_inputs_are_refused(job_of, inputs, message):
    with pytest.raises(simt.SimtError, match=message):
        job_of(inputs={"x": np.zeros((2, 3)), "y": [1, 2]} | inputs)


def test_every_truncation_of_an_npy_file_is_refused(job_of, tmp_path):
    file = tmp_path / "x.npy"
    np.save(file, np.zeros((2, 3), np.float32))
    whole = file.read_bytes()
    for size in range(0, len(whole), 7):
        file.write_bytes(whole[:size])
        with pytest.raises(simt.SimtError, match=r"not a whole \.npy"):
            job_of(inputs={"x": file, "y": [1, 2]})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef f(:\n", r"(?s)SyntaxError.*k\.py:2"),
        ("import simt\n@simt.host_side()\ndef k(host):\n    1 / 0\n", r"(?s)ZeroDivisionError.*k\.py:4"),
        ("import simt\n@simt.host_side()\ndef k(host):\n    host.load(0, b'')\n", r"(?s)no program.*k\.py:4"),
        ("import simt\n@simt.host_side()\ndef k(host, x): pass\n", "do not match its inputs"),
        ("import simt\n@simt.host_side\ndef k(host): pass\n", r"k\.py:2"),
        ("x = 1\n", "defines no kernel"),
    ],
)
def test_a_mistake_in_a_kernel_file_points_at_its_line(tmp_path, source, message):
    (tmp_path / "k.py").write_text(source)
    with pytest.raises(simt.SimtError, match=message):
        find_kernel(tmp_path / "k.py").job(JobRequest(load_config()))


def test_a_misspelt_built_in_gets_a_suggestion():
    with pytest.raises(simt.SimtError, match="did you mean 'flash_attention"):
        find_kernel("flash_atention_cpp")


def test_an_expected_tile_keeps_its_freedom(tmp_path):
    (tmp_path / "stop.bin").write_bytes(bytes.fromhex("0b000000"))
    expected = simt.Expected(np.ones(2), atol=0.5, may_be_nan=np.array([True, False]))

    @simt.host_side()
    def hosted(host):
        host.program(tmp_path / "stop.bin")
        host.tile("y", 0x1000, expected=expected)

    @kernel(reference=lambda: expected)
    def compiled(y: Out("f32[2]")):
        y[:] = 1.0

    for each in (hosted, compiled):
        (tile,) = each.job(JobRequest(load_config())).tiles
        assert (tile.tolerance.absolute, tile.may_be_nan.tolist()) == (0.5, [True, False])
