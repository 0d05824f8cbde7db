import random
import signal
import socket

import pytest

import simt
from simt.program.elf import program_from_elf
from simt.runner.gdb.conditions import may_hold
from tests.helpers.gdb import RawClient, served


@pytest.fixture
def spinning(tmp_path):
    (path := tmp_path / "spin.S").write_text(".globl _start\n_start: j _start\n")
    return path


def test_malformed_packets_get_errors_and_leave_the_run_alone(kernel):
    bad = [
        "m",
        "mzz,4",
        "m100000000,4",
        "M0,4:00",
        "Mffffffff,2:0000",
        "p999",
        "P1=1",
        "G00",
        "Hg999",
        "T999",
    ]
    bad += ["Z0,80000001,4", "Z2,ffffffff,8", "Z0,", "vCont;x", "vCont;s:999", "qRcmd,f", "P20=01000000"]
    starts = [
        "m",
        "p",
        "Z1,",
        "z2,",
        "H",
        "qXfer:threads:read::",
        "vFile:pread:",
        "vFile:",
        "qRcmd,",
        "X",
        "q",
    ]
    choose = random.Random(0)

    def client(port):
        with RawClient(port) as raw:
            raw.socket.sendall(b"\xff\0junk$g#00$unended$" + b"m" * 100_000 + b"#00-+")
            assert raw.ask("?").startswith("T05thread:1;")
            assert [text for text in bad if not raw.ask(text).startswith("E")] == []
            assert raw.ask("qUnknown") == ""
            for _ in range(300):
                raw.ask(
                    choose.choice(starts) + "".join(choose.choices("0f1,,:;-\xe9", k=choose.randrange(9)))
                )
            return raw.ask("c")

    run, last = served(client, kernel)
    assert last == "W00"
    assert run.ok and run.cycles == simt.run(kernel).cycles


def test_only_the_program_is_served(kernel):
    def client(port):
        with RawClient(port) as raw:
            name = raw.ask("qXfer:exec-file:read::0,100")[1:]
            asked = [(name, 0), (name, 1), (str(kernel), 0)]
            replies = [raw.ask(f"vFile:open:{path.encode().hex()},{flags},0") for path, flags in asked]
            return [*replies, raw.ask("vFile:pread:1,4,0"), raw.ask("vFile:pread:0,4,0")]

    assert served(client, kernel, functional=True)[1] == ["F1", "F-1,d", "F-1,2", "F4;\x7fELF", "F-1,9"]


@pytest.mark.parametrize("last_words", [b"", b"$m80", b"$c#63", b"$s#73"])
def test_the_run_goes_on_when_its_client_vanishes(kernel, last_words):
    task = program_from_elf(simt.build(kernel), "kernel").resolve("task")

    def client(port):
        with RawClient(port) as raw:
            if last_words:
                assert raw.ask(f"Z0,{task:x},4") == "OK"
            raw.socket.sendall(last_words)

    assert served(client, kernel, functional=True)[0].ok


@pytest.mark.parametrize("functional", [False, True])
def test_ctrl_c_in_gdb_stops_and_kill_ends(spinning, functional):
    def client(port):
        with RawClient(port) as raw:
            raw.send("c")
            raw.socket.sendall(b"\x03")
            stop = raw.reply()
            raw.send("k")
            return stop

    run, stop = served(client, spinning, functional=functional)
    assert stop.startswith("T02")
    assert run.status == "interrupted"


@pytest.mark.parametrize("is_connected", [False, True])
def test_ctrl_c_in_simt_ends_the_wait_and_stores_the_run(spinning, tmp_path, is_connected):
    def client(port):
        if not is_connected:
            return signal.raise_signal(signal.SIGINT)
        with RawClient(port) as raw:
            raw.ask("?")
            signal.raise_signal(signal.SIGINT)
            assert raw.socket.recv(1) == b""

    served(client, spinning, out=tmp_path / "run")
    simt.support.interrupts.ctrl_c_was_answered.clear()
    assert simt.open_run(tmp_path / "run").status == "interrupted"


def test_a_port_that_cannot_be_had_is_refused(spinning):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(simt.SimtError, match="in use"):
        simt.run(spinning, gdb=taken.getsockname()[1])
    with pytest.raises(simt.SimtError, match="port for GDB cannot be 65536"):
        simt.run(spinning, gdb=65536)
    with pytest.raises(simt.SimtError, match="gdb"):
        simt.sweep(spinning, gdb=0)


@pytest.mark.parametrize(
    ("code", "holds"),
    [
        ("22f9 1608 2202 05 22fd 1608 13 27", True),  # -7 / 2 == -3
        ("22f9 1608 2202 07 2201 13 27", False),  # -7 % 2 == 1
        ("260003 19 2205 15 27", False),  # *r3 < 5
        ("2201 2202 2203 33 29 29 2203 13 0e 27", False),  # rot puts the top third
        ("2201 200008 2201 27 2200 27", False),
        ("2201 2200 05 27", True),  # GDB is left to report these
        ("210000", True),
    ],
)
def test_conditions(code, holds):
    assert (
        may_hold(bytes.fromhex(code), lambda number: number, lambda at, size: bytes([at * 2] * size)) == holds
    )


@pytest.mark.parametrize(
    ("config", "reconverge"), [("radiance", "manual"), ("radiance", "auto"), ("muon", "auto")]
)
def test_debug_information_does_not_change_the_code(kernel, config, reconverge):
    full, lines = (
        program_from_elf(simt.build(kernel, config=config, reconverge=reconverge, cflags=flags), "kernel")
        for flags in ([], ["-gline-tables-only"])
    )
    assert full.segments == lines.segments
    assert len(full.image) > len(lines.image)
