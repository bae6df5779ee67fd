"""Six Feetech STS3215 servos on a pseudo-terminal, speaking the maker's serial protocol."""

import fcntl
import os
import select
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import rustypot

from lerobot_bottle.robots.so101.calibration import LAST_TICK, Calibration

_PING, _READ, _WRITE, _SYNC_READ, _SYNC_WRITE = 0x01, 0x02, 0x03, 0x82, 0x83
_HEADER = b"\xff\xff"
_MODEL_NUMBER, _SERVO = rustypot.find_model("sts3215")  # type: ignore[misc]
_REGISTERS = {register.name: register for register in _SERVO.registers()}
_TURN = LAST_TICK + 1


def _checksum(body: bytes) -> int:
    return ~sum(body) & 0xFF


class Bus:
    """The servos hold `calibration`, and ticks are counted as under it, whatever a driver writes later.

    Args:
        link: A symbolic link that leads to the port while it is plugged in.
        on_access: Called, in the bus's thread, with the name of a position or torque register after each use.

    Attributes:
        replies_to_garble: So many of the next packets get a damaged answer.
    """

    def __init__(self, link: Path, calibration: Calibration, on_access: Callable[[str], None]) -> None:
        self._link, self._calibration, self._on_access = link, calibration, on_access
        self._memory = {servo: bytearray(256) for servo in calibration.id}
        self._lock = threading.RLock()
        self._thread: threading.Thread | None = None
        self.replies_to_garble = 0.0
        self._set("id", calibration.id)
        self._set("homing_offset", calibration.homing_offset)
        self._set("min_position_limit", calibration.range_min)
        self._set("max_position_limit", calibration.range_max)
        for name, value in {"model_number": _MODEL_NUMBER, "firmware_major_version": 3, "lock": 1}.items():
            self._set(name, (value,) * len(calibration.id))

    def _get(self, name: str) -> np.ndarray:
        register, values = _REGISTERS[name], []
        sign = 1 << (register.sign_bit or 16)
        with self._lock:
            for memory in self._memory.values():
                raw = int.from_bytes(memory[register.addr : register.addr + register.size], "little")
                values.append(-(raw ^ sign) if raw & sign else raw)
        return np.array(values)

    def _set(self, name: str, values: tuple[int, ...] | np.ndarray) -> None:
        register = _REGISTERS[name]
        with self._lock:
            for memory, value in zip(self._memory.values(), map(int, values), strict=True):
                raw = abs(value) | (value < 0) << (register.sign_bit or 0)
                memory[register.addr : register.addr + register.size] = raw.to_bytes(register.size, "little")

    @property
    def _rehomed(self) -> np.ndarray:
        return self._get("homing_offset") - self._calibration.homing_offset

    @property
    def powered(self) -> np.ndarray:
        return self._get("torque_enable") > 0

    @property
    def goal_ticks(self) -> np.ndarray:
        goal = self._get("goal_position").clip(self._get("min_position_limit"), self._get("max_position_limit"))
        return (goal + self._rehomed) % _TURN

    def sense(self, ticks: np.ndarray, as_goal: bool = False) -> None:
        for name in ("present_position", "goal_position")[: 1 + as_goal]:
            self._set(name, (np.rint(ticks) - self._rehomed) % _TURN)

    def plug(self) -> None:
        if self._thread is None:
            ours, theirs = os.openpty()
            tty.setraw(theirs)
            os.set_blocking(ours, False)
            self._link.unlink(missing_ok=True)
            self._link.symlink_to(os.ttyname(theirs))
            self._stop = threading.Event()
            self._thread = threading.Thread(target=self._serve, args=(ours, theirs), daemon=True)
            self._thread.start()

    def unplug(self) -> None:
        """The port disappears. The servos have their own supply, and carry on holding."""
        if self._thread is not None:
            self._link.unlink(missing_ok=True)
            self._stop.set()
            self._thread.join()
            self._thread = None

    def _serve(self, ours: int, theirs: int) -> None:
        received = bytearray()
        while not self._stop.is_set():
            if not select.select([ours], [], [], 0.05)[0]:
                received.clear()
                fcntl.ioctl(theirs, termios.TIOCNXCL)  # A driver that was killed would keep the port locked.
                continue
            received += os.read(ours, 4096)
            for servo, instruction, arguments in _packets(received):
                with self._lock:
                    reply = bytearray(b"".join(self._answer(servo, instruction, arguments)))
                if reply and self.replies_to_garble:
                    self.replies_to_garble -= 1
                    reply[-2] ^= 0x55
                with suppress(BlockingIOError):  # Nobody is reading.
                    os.write(ours, reply)
        os.close(ours)
        os.close(theirs)

    def _answer(self, servo: int, instruction: int, arguments: bytes) -> Iterator[bytes]:
        address, size = (*arguments, 0, 0)[:2]
        asked, written = [servo], {}
        if instruction == _SYNC_READ:
            asked = list(arguments[2:])
        elif instruction == _SYNC_WRITE:
            written = {arguments[i]: arguments[i + 1 : i + 1 + size] for i in range(2, len(arguments), size + 1)}
        elif instruction == _WRITE:
            written = {servo: arguments[1:]}
        elif instruction not in (_PING, _READ):
            return
        for target in written.keys() & self._memory.keys():
            self._memory[target][address : address + len(written[target])] = written[target]
        reads = instruction in (_READ, _SYNC_READ)
        for name in ("present_position",) if reads else ("goal_position", "torque_enable"):
            if address == _REGISTERS[name].addr:
                self._on_access(name)
        for target in (target for target in asked if target in self._memory):
            values = self._memory[target][address : address + size * reads]
            body = bytes([target, len(values) + 2, 0, *values])
            yield _HEADER + body + bytes([_checksum(body)])


def _packets(received: bytearray) -> Iterator[tuple[int, int, bytes]]:
    """Take the whole packets out of `received`. Like a servo, skip noise and those with a wrong checksum."""
    while (start := received.find(_HEADER)) >= 0 and len(received) >= start + 4:
        end = start + 4 + received[start + 3]
        if len(received) < end:
            return
        body, checksum = bytes(received[start + 2 : end - 1]), received[end - 1]
        sound = len(body) >= 3 and checksum == _checksum(body)
        del received[: end if sound else start + 1]
        if sound:
            yield body[0], body[2], body[3:]
