"""The socket, and the framing of packets on it."""

import re
import select
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress

from simt.support.errors import SimtError

HOST = "127.0.0.1"
PACKET_BYTES = 0x4000
_GLANCE_SECONDS = 0.05  # between looks at the signals
_STALL_SECONDS = 5  # a client that takes nothing for this long has gone
_INTERRUPT = 3
_PACKET = re.compile(rb"\$([^$#]*)#([^$]{2})")
_SPECIAL = re.compile(rb"[#$}*]")


class Gone(Exception):
    """The client has left, or a signal asks simt to stop."""


def escaped(data: bytes) -> bytes:
    return _SPECIAL.sub(lambda found: bytes([ord("}"), found[0][0] ^ 0x20]), data)


def _checksum(data: bytes) -> bytes:
    return b"%02x" % (sum(data) & 0xFF)


def _await(source: socket.socket, signals: Sequence[int]) -> None:
    while not signals:
        if select.select([source], [], [], _GLANCE_SECONDS)[0]:
            return
    raise Gone


def accept(port: int, signals: Sequence[int]) -> socket.socket:
    """The first client on this port. No other is let in."""
    try:
        server = socket.create_server((HOST, port))
    except OSError as error:
        cause = f"cannot wait for GDB: {error.strerror}".partition(" (while")[0]
        raise SimtError(cause, f"{HOST}:{port}", "give another port, or 0 for any that is free") from None
    with server:
        print(f"gdb: {HOST}:{server.getsockname()[1]}", file=sys.stderr, flush=True)
        _await(server, signals)
        try:
            client = server.accept()[0]
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:
            raise Gone from None
    client.settimeout(_STALL_SECONDS)
    return client


class Connection:
    def __init__(self, client: socket.socket, signals: Sequence[int]) -> None:
        self._socket, self._signals = client, signals
        self._unread = b""
        self._last_sent = b""
        self.acknowledges = True
        self.wants_interrupt = False  # the client has sent Ctrl-C

    def close(self) -> None:
        # Closing with bytes unread would reset the connection, and could lose the last reply.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        self._socket.close()

    def send(self, data: bytes) -> None:
        self._last_sent = b"$%b#%b" % (data, _checksum(data))
        self._write(self._last_sent)

    def say(self, text: str) -> None:
        """Print in GDB, which allows it while the program runs and in answer to `monitor`."""
        for line in text.splitlines():
            self.send(b"O" + f"{line}\n".encode(errors="replace").hex().encode())

    def receive(self) -> bytes:
        """The next sound packet."""
        while True:
            self._skip_to_packet()
            if found := _PACKET.search(self._unread):
                self._unread = self._unread[found.end() :]
                is_sound = found[2].lower() == _checksum(found[1])
                if self.acknowledges:
                    self._write(b"+" if is_sound else b"-")
                if is_sound:
                    return found[1]
            else:
                _await(self._socket, self._signals)
                self._read()

    def poll(self) -> None:
        """While the program runs, look for Ctrl-C and for the client's end."""
        if select.select([self._socket], [], [], 0)[0]:
            self._read()
        self.wants_interrupt |= _INTERRUPT in self._unread
        self._unread = self._unread.replace(bytes([_INTERRUPT]), b"")

    def _skip_to_packet(self) -> None:
        between, start, rest = self._unread.partition(b"$")
        self._unread = start + rest
        self.wants_interrupt |= _INTERRUPT in between
        if b"-" in between and self.acknowledges:
            self._write(self._last_sent)

    def _read(self) -> None:
        try:
            data = self._socket.recv(PACKET_BYTES)
        except OSError:
            raise Gone from None
        if not data:
            raise Gone
        self._unread = self._unread[-2 * PACKET_BYTES :] + data  # a packet that is too long loses its start

    def _write(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            raise Gone from None
