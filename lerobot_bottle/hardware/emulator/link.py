"""How other processes reach a running emulator: through files in its folder."""

import json
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json, write_json

MARKER = "emulator.json"
READY = "Ready."
COMMANDS, EPISODES = "commands.jsonl", "episodes.jsonl"
TRUE_CELL = "true_cell.yaml"
FULL_SIZE = (480, 640)
"""The largest frame, in rows and columns."""

_MAIL = ".mail"
_PATIENCE_S = 60
_FRAME = np.dtype([("time", "f8"), ("shape", "i8", 2), ("pixels", "u1", (*FULL_SIZE, 3))])


def device_flags(folder: Path, cameras: tuple[str, ...], height: int, width: int) -> dict[str, list[str]]:
    """The flags with which LeRobot's commands open the emulated `robot` and `teleop`."""
    size = {"width": width, "height": height, "fps": 30}
    feeds = {name: {"type": "emulated", "path": str(folder / f"{name}.camera"), **size} for name in cameras}
    # Unlike real servos, these share the cores with the command, and may be kept waiting past LeRobot's three tries.
    shared = {"calibration_dir": folder, "num_read_retries": 40}
    flags = {
        device: [f"--{device}.{name}={value}" for name, value in {"port": folder / arm, "id": arm, **shared}.items()]
        for device, arm in (("robot", "follower"), ("teleop", "leader"))
    }
    return flags | {"robot": [*flags["robot"], f"--robot.cameras={json.dumps(feeds)}"]}


@contextmanager
def launched(folder: Path, *flags: str) -> Iterator[Path]:
    """Run `lerobot-bottle emulate` in `folder` for as long as the block lasts."""
    command = [sys.executable, "-m", "lerobot_bottle.cli", "emulate", f"--output_dir={folder}", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not any(line.startswith(READY) for line in process.stdout or ()):
                raise UserError("The emulator did not start, for the reason above.")
            yield folder
        finally:
            process.terminate()


def read_log(path: Path) -> list[dict[str, Any]]:
    """The whole lines so far."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


def emulator_at(port: str) -> Path | None:
    """The folder of the emulator that this port belongs to, if any."""
    folder = Path(port).expanduser().parent
    return folder if (folder / MARKER).is_file() else None


def ask(folder: Path, request: str, **arguments: Any) -> Any:
    if not (folder / _MAIL).is_dir():
        raise UserError(f"No emulator is running in {folder}. Start one with `lerobot-bottle emulate`.")
    letter = folder / _MAIL / f"{uuid.uuid4().hex}.request"
    write_json(letter, {"request": request, "arguments": arguments})
    reply, deadline = letter.with_suffix(".reply"), time.monotonic() + _PATIENCE_S
    while not reply.is_file():
        if time.monotonic() > deadline:
            letter.unlink(missing_ok=True)
            raise UserError(f"The emulator in {folder} does not answer. Start it again.")
        time.sleep(0.002)
    answer = read_json(reply)
    reply.unlink()
    return answer


class Mailbox:
    """The emulator's end of `ask`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / _MAIL
        self.path.mkdir(exist_ok=True)

    def letters(self) -> Iterator[tuple[Path, str, dict[str, Any]]]:
        """Where to write each reply, with the request and its arguments."""
        for letter in self.path.glob("*.request"):
            content = json.loads(letter.read_bytes())
            letter.unlink()
            yield letter.with_suffix(".reply"), content["request"], content["arguments"]


class FrameFile:
    """A camera's latest frame and its time, in memory that both processes map."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self._record = np.memmap(path, _FRAME, "w+" if create else "r", shape=(1,))
        self._lock = FileLock(path.with_name(f".{path.name}.lock"))

    @contextmanager
    def _held(self) -> Iterator[Any]:
        with self._lock.acquire(poll_interval=0.0002):
            yield self._record

    def write(self, frame: np.ndarray) -> None:
        with self._held() as record:
            record["pixels"][0, : frame.shape[0], : frame.shape[1]] = frame
            record["shape"], record["time"] = frame.shape[:2], time.time()

    def read(self) -> tuple[np.ndarray, float]:
        with self._held() as record:
            rows, columns = record["shape"][0]
            return np.array(record["pixels"][0, :rows, :columns]), float(record["time"][0])
