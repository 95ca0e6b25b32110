"""Carries management datagrams between the real tools and ibsim, and adds what the kernel would do and ibsim does not.

That is: it lets go of a program that was killed, and it answers with a timeout when a manager stays silent.
That goes for a manager's own traps too: ibsim drops each reply to a trap, and OpenSM cannot sweep while it awaits one.
"""

import asyncio
import contextlib
import secrets
import socket
import struct
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from . import subnet_simulator
from .subnet_simulator import CLIENTS, Simulator

#: ibsim's default, where its client library looks.
PORT = 7070
_SIMULATOR = "127.0.0.1"
#: ibsim.h: struct sim_ctl, its struct sim_client_info, and the offsets in struct sim_request.
_CONTROL, _CLIENT = struct.Struct("=IIII64s"), struct.Struct("=III32s")
_ERROR, _CONNECT, _DISCONNECT = 0, 1, 2
_STATUS, _MAD = 16, 32
_SET, _TRAP, _RESPONSE, _PORT_INFO, _SM_INFO = 0x02, 0x05, 0x80, b"\x00\x15", b"\x00\x20"
_SUBNET_CLASSES = (0x01, 0x81)
_TIMED_OUT, _TIMEOUT_S = struct.pack("!I", 110), 2


@dataclass
class _Lease:
    slot: int | None
    place: str


class Relay:
    def __init__(self, simulator: Simulator, on_port_change: Callable[[], None]) -> None:
        self._simulator, self._on_port_change = simulator, on_port_change
        self._loop = asyncio.get_running_loop()
        self._free = asyncio.Semaphore(CLIENTS)
        self._leases: dict[str, _Lease] = {}
        self._clients: dict[int, tuple[str, int]] = {}
        self._unanswered: dict[tuple[int, bytes], asyncio.TimerHandle] = {}
        self._upstream = socket.socket(type=socket.SOCK_DGRAM)
        self._upstream.settimeout(10)
        self._upstream.connect((_SIMULATOR, subnet_simulator.PORT))
        self._control = self._listen(PORT, self._on_control)
        self._data = [self._listen(PORT + 1 + slot, self._on_data, slot) for slot in range(CLIENTS)]

    def _listen(self, port: int, handler: Callable[..., None], *arguments: int) -> socket.socket:
        listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.bind(("", port))
        self._loop.add_reader(listener, handler, *arguments)
        return listener

    @contextlib.asynccontextmanager
    async def lease(self, place: str) -> AsyncIterator[str]:
        """A value for SIM_HOST that attaches one program there. ibsim takes ten at once, and the next one waits."""
        async with self._free:
            token = secrets.token_hex(8)
            lease = self._leases[token] = _Lease(None, place)
            try:
                yield token
            finally:
                del self._leases[token]
                if lease.slot is not None:
                    del self._clients[lease.slot]
                    self._simulator.tell(f"X {lease.slot}")

    def _on_control(self) -> None:
        packet, sender = self._control.recvfrom(1024)
        magic, client, kind, length, data = _CONTROL.unpack(packet)
        if kind == _CONNECT:
            packet = self._connect(packet, sender[0])
        elif kind != _DISCONNECT:
            # The end of the lease disconnects, so that a slot is never in two hands.
            packet = (
                self._ask(packet) if client in self._clients else _CONTROL.pack(magic, client, _ERROR, length, data)
            )
        self._control.sendto(packet, sender)

    def _connect(self, packet: bytes, address: str) -> bytes:
        *header, data = _CONTROL.unpack(packet)
        port, queue, is_manager, token = _CLIENT.unpack_from(data)
        lease = self._leases.get(token.rstrip(b"\0").decode())
        if lease is None or lease.slot is not None:
            return _CONTROL.pack(*header[:2], _ERROR, header[3], data)
        # ibsim takes its lowest free slot.
        lease.slot = min(set(range(CLIENTS)) - set(self._clients))
        self._clients[lease.slot] = (address, port)
        self._ask(_CONTROL.pack(*header, _CLIENT.pack(PORT + 1 + lease.slot, queue, is_manager, lease.place.encode())))
        return _CONTROL.pack(*header, _CLIENT.pack(lease.slot, queue, is_manager, token))

    def _ask(self, packet: bytes) -> bytes:
        self._upstream.send(packet)
        return self._upstream.recv(1024)

    def _on_data(self, slot: int) -> None:
        packet, sender = self._data[slot].recvfrom(1024)
        mad, simulator = packet[_MAD:], (_SIMULATOR, subnet_simulator.PORT + 1 + slot)
        transaction = (slot, mad[12:16])
        if sender[1] == simulator[1] and slot in self._clients:
            if (mad[3] & _RESPONSE or any(packet[_STATUS : _STATUS + 4])) and transaction in self._unanswered:
                self._unanswered.pop(transaction).cancel()
            self._data[slot].sendto(packet, self._clients[slot])
        elif sender == self._clients.get(slot):
            self._data[slot].sendto(packet, simulator)
            if mad[1] in _SUBNET_CLASSES and (mad[3], mad[16:18]) == (_SET, _PORT_INFO):
                self._on_port_change()
            elif mad[1] in _SUBNET_CLASSES and (mad[3] == _TRAP or (mad[16:18] == _SM_INFO and not mad[3] & _RESPONSE)):
                self._unanswered[transaction] = self._loop.call_later(
                    _TIMEOUT_S, self._time_out, transaction, packet, sender
                )

    def _time_out(self, transaction: tuple[int, bytes], packet: bytes, client: tuple[str, int]) -> None:
        self._unanswered.pop(transaction, None)
        self._data[transaction[0]].sendto(packet[:_STATUS] + _TIMED_OUT + packet[_STATUS + 4 :], client)
