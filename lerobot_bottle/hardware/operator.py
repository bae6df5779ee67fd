"""Whoever stands at the desk: a person at the terminal, or the emulator's stand-in for one."""

import signal
from pathlib import Path
from typing import Any

from lerobot_bottle.errors import UserError
from lerobot_bottle.hardware.emulator.link import ask, emulator_at


class Operator:
    """With an emulator behind `port`, its stand-in does what is asked. Otherwise the person is prompted."""

    def __init__(self, port: str) -> None:
        self._emulator: Path | None = emulator_at(port)

    def do(self, instruction: str, act: str, **details: Any) -> None:
        """`act` is the same instruction for the emulator."""
        if self._emulator:
            print(instruction)
            ask(self._emulator, act, **details)
        else:
            _prompt(f"{instruction} Then press Enter. ")

    def judge(self, question: str) -> bool:
        if self._emulator:
            return ask(self._emulator, "verdict") == "success"
        while (answer := _prompt(f"{question} [y/n] ").strip().lower()) not in ("y", "yes", "n", "no"):
            pass
        return answer.startswith("y")


def _prompt(text: str) -> str:
    # LeRobot's handler only notes a Ctrl-C, and the prompt would go on waiting.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return input(text)
    except EOFError:
        raise UserError("This needs a person at the desk, and nobody answered. Run it in a terminal.") from None
    finally:
        signal.signal(signal.SIGINT, handler)
