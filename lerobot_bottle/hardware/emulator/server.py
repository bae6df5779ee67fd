"""The emulator's real-time loop, and its folder of ports, cameras and logs."""

import gc
import json
import math
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lerobot_bottle.files import resumable, write_json
from lerobot_bottle.hardware.emulator.bus import Bus
from lerobot_bottle.hardware.emulator.desk import Desk
from lerobot_bottle.hardware.emulator.film_set import FilmSet
from lerobot_bottle.hardware.emulator.leader import Hand
from lerobot_bottle.hardware.emulator.link import (
    COMMANDS,
    EPISODES,
    MARKER,
    READY,
    TRUE_CELL,
    FrameFile,
    Mailbox,
    device_flags,
)
from lerobot_bottle.robots.so101.calibration import Calibration
from lerobot_bottle.tasks import cell
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.follow_gripper import FollowGripperOptions


@dataclass(frozen=True)
class Rig:
    env: BottleLiftOptions | FollowGripperOptions
    follower: Calibration
    leader: Calibration
    first_seed: int
    episode_s: float
    reset_s: float
    recorded: list[np.ndarray]


class Emulator:
    def __init__(self, rig: Rig, folder: Path) -> None:
        self._rig, self._folder = rig, folder
        self._desk: Desk | FilmSet
        self._hand: Hand | FilmSet
        if isinstance(rig.env, BottleLiftOptions):
            self._desk = Desk(rig.env, rig.follower, rig.first_seed)
            self._hand = Hand(self._desk, rig.episode_s, rig.reset_s, rig.recorded, self._verdict)
        else:
            self._desk = self._hand = FilmSet(rig.env, rig.first_seed)
        self._follower = Bus(folder / "follower", rig.follower, self._follower_used)
        self._leader = Bus(folder / "leader", rig.leader, self._leader_used)
        self._commanded = threading.Event()
        self._frozen = self._stuck = False
        self._frames: dict[str, np.ndarray] = {}
        self._requests: dict[str, Callable[..., Any]] = {
            "unplug": self._follower.unplug,
            "garble": lambda: setattr(self._follower, "replies_to_garble", 1),
            "jam": lambda: setattr(self._follower, "replies_to_garble", math.inf),
            "freeze": lambda: setattr(self, "_frozen", True),
            "stick": lambda: setattr(self, "_stuck", True),
            "restore": self._restore,
            "verdict": self._verdict,
            **{act.__name__: act for act in self._desk.chores},
        }

    def serve(self) -> None:
        """Until interrupted."""
        folder, rig = self._folder, self._rig
        sys.setswitchinterval(0.0005)  # The buses' threads must answer while this one computes.
        with resumable(folder, MARKER, {"format_version": 1}, "--output_dir"), ExitStack() as stack:
            self._logs = {n: stack.enter_context((folder / n).open("a", 1, "utf-8")) for n in (COMMANDS, EPISODES)}
            self._scribe = stack.enter_context(ThreadPoolExecutor(1))  # A slow disk must not hold up a bus's reply.
            self._cameras = {name: FrameFile(folder / f"{name}.camera", create=True) for name in rig.env.camera_names}
            self._mailbox = Mailbox(folder)
            stack.callback(shutil.rmtree, self._mailbox.path, ignore_errors=True)
            self._publish(as_goal=True)
            cell.write_cell(folder / TRUE_CELL, getattr(self._desk, "cell", {}))
            for arm, bus in (("follower", self._follower), ("leader", self._leader)):
                write_json(folder / f"{arm}.json", getattr(rig, arm).by_joint())
                stack.callback(bus.unplug)
                bus.plug()
            flags = device_flags(folder, rig.env.camera_names, 480, 640)
            print(f"The follower: {shlex.join(flags['robot'])}\nThe leader: {shlex.join(flags['teleop'])}")
            print(f"{READY} Ctrl-C stops it.", flush=True)
            gc.freeze()  # Sweeping all that was loaded would stall the buses for longer than a driver waits.
            self._keep_time()

    def _keep_time(self) -> None:
        """Step when a command arrives, but never more than a period from the wall clock."""
        period, due = 1 / self._rig.env.info.fps, time.monotonic()
        while True:
            time.sleep(max(0, due - period - time.monotonic()))
            self._commanded.wait(max(0, due + period / 2 - time.monotonic()))
            self._commanded.clear()
            self._desk.step(self._rig.follower.from_ticks(self._follower.goal_ticks), self._follower.powered)
            if isinstance(self._hand, Hand):
                self._hand.step()
            replies = [(path, self._requests[name](**given)) for path, name, given in self._mailbox.letters()]
            self._publish()
            if replies:  # Whoever asked may read the logs next.
                self._scribe.submit(int).result()
            for path, reply in replies:
                write_json(path, reply)
            due = max(due + period, time.monotonic() - 3 * period)

    def _publish(self, as_goal: bool = False) -> None:
        self._follower.sense(self._rig.follower.to_ticks(self._desk.reading), as_goal)
        self._leader.sense(self._rig.leader.to_ticks(self._hand.pose), as_goal)
        if not self._stuck:
            self._frames = self._desk.frames()
        for name, frame in () if self._frozen else self._frames.items():
            self._cameras[name].write(frame)

    def _follower_used(self, register: str) -> None:
        if register == "present_position":
            return
        goal = self._rig.follower.from_ticks(self._follower.goal_ticks)
        state = {"goal": goal, "position": self._desk.reading.astype(float)}
        rounded = {name: values.round(2).tolist() for name, values in state.items()}
        self._log(COMMANDS, written=register, **rounded, torque=self._follower.powered.tolist())
        self._commanded.set()

    def _leader_used(self, register: str) -> None:
        if register == "present_position":
            self._hand.was_read()

    def _restore(self) -> None:
        self._frozen = self._stuck = False
        self._follower.replies_to_garble = 0
        self._follower.plug()

    def _verdict(self) -> str:
        seed, outcome = int(self._desk.task.seeds[0]), self._desk.verdict()
        self._log(EPISODES, seed=seed, outcome=outcome)
        print(f"Seed {seed}: {outcome}", flush=True)
        return outcome

    def _log(self, name: str, **entry: Any) -> None:
        self._scribe.submit(self._logs[name].write, json.dumps({"time": round(time.time(), 4), **entry}) + "\n")
