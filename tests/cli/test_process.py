"""A run among what its process brings: signals, streams, a floating-point mode and finite memory."""

import ctypes
import gc
import logging
import os
import platform
import signal
import struct
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.runner import preparing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")

CHATTY = """
#include <stdio.h>
int main() {
  *(volatile float *)0xd0000000 = 1;
  printf("started\\n");
  while (FOREVER) {}
}
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "k.c").write_text(CHATTY)
    return [sys.executable, "-m", "simt", "run", tmp_path / "k.c", "--set=cores=1", "--out", tmp_path / "out"]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_terminated_run_keeps_its_tiles(command, tmp_path, name):
    number = getattr(signal, name)
    with subprocess.Popen(
        [*command, "-DFOREVER=1"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"started\n"
        process.send_signal(number)
        process.communicate()
    run = simt.open_run(tmp_path / "out")
    assert (process.returncode, run.status, run.tiles["d0"].tolist()) == (128 + number, "interrupted", [1])


def test_the_callers_handler_gets_its_signal_after_the_run_is_stored(command, tmp_path):
    def leave(*_):
        sys.exit(simt.open_run(tmp_path / "out").status)

    previous = signal.signal(signal.SIGTERM, leave)
    try:
        with pytest.raises(SystemExit, match="interrupted"):
            simt.run(
                tmp_path / "k.c",
                defines={"FOREVER": 1},
                out=tmp_path / "out",
                on_output=lambda _: signal.raise_signal(signal.SIGTERM),
            )
    finally:
        signal.signal(signal.SIGTERM, previous)


def test_ctrl_c_during_the_imports_is_quiet():
    script = """
import signal, sys
from simt.__main__ import main
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, of: event == "import" and of[0] == "numpy" and signal.raise_signal(2))
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "list"], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


@pytest.mark.parametrize("stream", ["closed", "unread", "full"])
def test_a_run_is_stored_whatever_becomes_of_its_output(command, tmp_path, stream):
    def spoil():
        if stream == "closed":
            os.close(1)
        else:
            os.dup2(os.pipe()[1] if stream == "unread" else os.open("/dev/full", os.O_WRONLY), 1)

    if stream == "full" and sys.platform != "linux":
        pytest.skip("needs /dev/full")
    done = subprocess.run([*command, "-DFOREVER=0"], stderr=subprocess.PIPE, text=True, preexec_fn=spoil)
    assert simt.open_run(tmp_path / "out").ok
    assert (done.returncode, "the disk is full" in done.stderr) == (
        (2, True) if stream == "full" else (0, False)
    )
    assert "Traceback" not in done.stderr


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="sets MXCSR")
@pytest.mark.parametrize("mode", [0x8040, 0x4000], ids=["flush to zero", "round up"])
def test_the_callers_floating_point_mode_changes_nothing_and_is_kept(mode):
    a = np.array([0x400, 0x0080_0000, 0x3F80_0000], np.uint32).view(np.float32)
    b = np.array([0x400, 0x8040_0000, 0x3000_0000], np.uint32).view(np.float32)
    c, usual, changed = ctypes.CDLL(None), ctypes.create_string_buffer(32), ctypes.create_string_buffer(32)
    c.fegetenv(usual)
    changed.raw = usual.raw[:28] + struct.pack("<I", 0x1F80 | mode)
    c.fesetenv(changed)
    try:
        run = simt.run("vector_add", inputs={"a": a, "b": b}, functional=True)
        c.fegetenv(changed)
    finally:
        c.fesetenv(usual)
    assert run.ok
    assert run.tiles["c"].view(np.uint32).tolist() == [0x800, 0x0040_0000, 0x3F80_0000]
    assert struct.unpack_from("<I", changed, 28)[0] & mode == mode


@pytest.mark.parametrize("options", [{}, {"sanitize": True, "probes": {"p": "0xd0000000:f32:1@main"}}])
def test_a_finished_run_gives_its_memory_back_without_the_collector(command, tmp_path, options):
    def run():
        loads = {0xA000_0000: bytes(16 << 20)}
        simt.run(tmp_path / "k.c", defines={"FOREVER": 0}, loads=loads, functional=True, **options)

    run()
    gc.disable()
    tracemalloc.start()
    try:
        run()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < 12 << 20


def test_dumps_that_are_too_large_together_are_refused():
    dumps = {f"t{n}": f"{n << 30}:u8:{1 << 30}" for n in range(4)}
    with pytest.raises(simt.SimtError, match="the limit is 1,073,741,824"):
        simt.run("vector_add", dumps=dumps)


def test_a_slow_host_side_is_explained(command, tmp_path, monkeypatch):
    said = threading.Event()

    @simt.host_side()
    def slow(host):
        assert said.wait(60)
        host.program(tmp_path / "k.c", defines={"FOREVER": 0})

    monkeypatch.setattr(preparing, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(logging.getLogger("simt"), "warning", lambda _, name: name == "slow" and said.set())
    assert simt.run(slow, functional=True).ok


@pytest.mark.parametrize(("flags", "is_profiled"), [([], True), (["--no-profile"], False)])
def test_a_profile_is_kept_unless_declined(tmp_path, flags, is_profiled):
    CliRunner().invoke(main, ["run", "vector_add", "-p", "n=8", "--out", str(tmp_path), *flags])
    assert simt.open_run(tmp_path).options["profile"] == is_profiled
