"""A run that waits for GDB, and two clients for it: the real one, and one that sends any bytes."""

import contextlib
import io
import queue
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import simt

PATIENCE = 120


class _Announcements(io.StringIO):
    def __init__(self):
        super().__init__()
        self.ports = queue.Queue()

    def write(self, text):
        if found := re.match(r"gdb: 127\.0\.0\.1:(\d+)", text):
            self.ports.put(int(found[1]))
        return len(text)


def served(client, kernel, **options):
    """The run, and what `client` returns when it is given the run's port."""
    with contextlib.redirect_stderr(_Announcements()) as announced, ThreadPoolExecutor(1) as pool:
        result = pool.submit(lambda: (port := announced.ports.get()) and client(port))
        try:
            run = simt.run(kernel, gdb=0, **options)
        finally:
            announced.ports.put(None)
        return run, result.result()


def debugged(kernel, script, **options):
    """The run, and GDB's output. A line `@name` in the script starts the part with that name."""
    if not shutil.which("gdb-multiarch"):
        pytest.skip("gdb-multiarch is not installed")

    def client(port):
        lines = [f"target remote 127.0.0.1:{port}", *filter(None, map(str.strip, script.splitlines()))]
        commands = [word for line in lines for word in ("-ex", re.sub(r"^@.*", r"echo \\n\g<0>\\n", line))]
        command = ["gdb-multiarch", "-nx", "-batch", *commands]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=PATIENCE
        )
        return done.stdout

    run, output = served(client, kernel, **options)
    print(output)
    assert not re.search("internal.error", output, re.I)
    start, *rest = re.split(r"\n@(.*)\n", output)
    return run, {"start": start, **dict(zip(rest[::2], rest[1::2], strict=True))}


def values(text):
    return re.findall(r"^\$\d+ = (.*)", text, re.M)


def lines(text):
    return [int(line) for line in re.findall(r"^(\d+)\t", text, re.M)]


def assembly(tmp_path, text):
    (path := tmp_path / "program.S").write_text(f".globl _start\n_start:\n{text}")
    return path


class RawClient(contextlib.AbstractContextManager):
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self._unread = b""

    def __exit__(self, *_):
        self.socket.close()

    def send(self, text):
        data = text.encode("latin-1")
        self.socket.sendall(b"$%b#%02x" % (data, sum(data) % 256))

    def reply(self):
        """The next packet that is not console output."""
        while not (found := re.search(rb"\$(?!O[0-9a-f])([^#]*)#..", self._unread)):
            data = self.socket.recv(1 << 16)
            assert data, "the stub has closed the connection"
            self._unread += data
        self._unread = self._unread[found.end() :]
        return found[1].decode("latin-1")

    def ask(self, text):
        self.send(text)
        return self.reply()
