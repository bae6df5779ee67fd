"""Time and peak memory of each task through each interface, beside what the bare work would take.

python scripts/benchmark_interfaces.py DIR [--tasks NAME...] [--interfaces NAME...] [--sizes small usual tenfold]

Each case is a whole process, from start to exit. DIR keeps the results, and a second call adds what is missing.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Any

import numpy as np
import psutil
import torch
from tqdm import tqdm

from lerobot_bottle.files import read_json, write_json
from lerobot_bottle.hardware.emulator.link import device_flags, launched
from lerobot_bottle.policies.checkpoint import reference_policies
from lerobot_bottle.tasks import TaskOptions

SIZES = ("small", "usual", "tenfold")
GYM = """
import sys, gymnasium as gym, lerobot_bottle
name, kind, worlds, steps = *sys.argv[1:3], *map(int, sys.argv[3:])
env = gym.make_vec(name, worlds, obs_type=kind) if worlds > 1 else gym.make(name, obs_type=kind)
env.action_space.seed(0), env.reset(seed=0)
actions = [env.action_space.sample() for _ in range(100)]
for step in range(steps):
    *_, terminated, truncated, _ = env.step(actions[step % 100])
    if worlds == 1 and (terminated or truncated):
        env.reset()
"""
_STATE, _PIXELS = "python -c {gym} {id} environment_state_agent_pos", "python -c {gym} {id} pixels_agent_pos"
_ENV, _OUT = "--env.type={task}", "--output_dir=out"
_PLAY = f"{_ENV} --policy.path={{policy}} {_OUT}"
_DATA = "--dataset.repo_id=me/data --dataset.root="
_TRAIN = f"lerobot-train {_ENV} {_OUT} --trackio.enable=false --steps={{n}} --save_freq={{n}}"
_RECORD = "--robot.type=sim --robot.env.type={task} --teleop.type=sim_expert --play_sounds=false"
_ONCE = (1, None, None)

# The command, and its `n` at each size. `data` is the dataset that `collect` made at the same size.
INTERFACES: dict[str, tuple[str, tuple[int | None, ...]]] = {
    "make-state": (_STATE + " 1 {n}", (100, 5000, 50_000)),
    "make-cameras": (_PIXELS + " 1 {n}", (10, 300, 3000)),
    "make_vec-state": (_STATE + " 256 {n}", (10, 100, 1000)),
    "make_vec-cameras": (_PIXELS + " 32 {n}", (2, 30, 300)),
    "train-act_lite": (_TRAIN + " --policy.type=act_lite --env.demonstrations={half}", (10, 200, 2000)),
    "train-ppo": (_TRAIN + " --policy.type=ppo --policy.validation_episodes=8", (60, 180, 1800)),
    "eval": (f"lerobot-eval {_PLAY} --eval.n_episodes={{n}} --eval.batch_size={{batch}}", (2, 50, 500)),
    "record": (f"lerobot-record {_RECORD} {_DATA}out --dataset.num_episodes={{n}}", (1, 3, 30)),
    "collect": (f"lerobot-bottle collect {_ENV} --episodes={{n}} {_DATA}{{data}}", (2, 50, 500)),
    "audit": (f"lerobot-bottle audit {_DATA}{{data}} {_OUT}", (2, 50, 500)),
    "import": (f"lerobot-bottle import --source={{data}} --units=degrees {_DATA}out", (2, 50, 500)),
    "evaluate": (f"lerobot-bottle evaluate {_PLAY} --episodes={{n}}", (2, 100, 1000)),
    "select": (f"lerobot-bottle select {_PLAY} --episodes={{n}} --rules=", (2, 256, 2560)),
    "suite": (f"lerobot-bottle suite {_PLAY} --episodes={{n}}", (1, 100, 1000)),
    "compare": (f"lerobot-bottle compare {_PLAY} --against.path=expert --episodes={{n}}", (2, 100, 1000)),
    "view": (f"lerobot-bottle view {_PLAY} --window=false --episodes={{n}}", (1, 3, 30)),
    "export": (f"lerobot-bottle export --policy.path={{policy}} {_OUT}", _ONCE),
    "publish": ("lerobot-bottle publish --policy.path={policy} --repo_id=me/policy --dry_run", _ONCE),
    "run": (f"lerobot-bottle run {_ENV} {_OUT}", (None, 1, None)),
    "check": (f"lerobot-bottle check {{arm}} {_OUT}", _ONCE),
    "film": (f"lerobot-bottle film {{arm}} {_OUT} --seconds={{n}}", (2, 15, 150)),
    "list": ("lerobot-bottle list", _ONCE),
    "help": ("lerobot-bottle --help", _ONCE),
    "lerobot's-imports": ("python -c 'import lerobot.scripts.lerobot_train'", _ONCE),
}
_ONLY = dict.fromkeys(("record", "import", "check", "list", "help", "lerobot's-imports"), "bottle_lift")
_ONLY["film"] = "follow_gripper"
_REFUSED = {("export", "bottle_lift_g1")}
_EMULATED = {"check": (("front", "wrist"), 480, 640), "film": (("wrist",), 360, 500)}


@cache
def peak_flops() -> float:
    """Of the best precision that training may use."""
    squares = [torch.rand(1024, 1024, dtype=kind) for kind in (torch.float32, torch.bfloat16)]
    return 2 * 1024**3 / min(min(repeat(partial(torch.mm, square, square), number=1)) for square in squares)


@contextmanager
def arm_flags(interface: str, task: str, folder: Path) -> Iterator[str]:
    """The flags of an emulated arm, where the command needs one."""
    with ExitStack() as stack:
        flags: list[str] = []
        if interface in _EMULATED:
            desk = stack.enter_context(launched(folder / "desk", f"--env.type={task}"))
            flags = device_flags(desk, *_EMULATED[interface])["robot"]
            subject = [f"--subject.port={desk}/leader", f"--subject.calibration={desk}/leader.json"]
            flags += subject if interface == "film" else []
        yield shlex.join(flags)


def measure(command: str, folder: Path, log: Path) -> dict[str, float]:
    (probes := folder / "probes").mkdir()
    paths = {"PATH": Path(sys.executable).parent, "PYTHONPATH": Path(__file__).resolve().with_name("probe")}
    env = {name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)])) for name, path in paths.items()}
    env = os.environ | env | {"PROBE_DIR": str(probes), "HF_LEROBOT_HOME": str(folder / "home")}
    began, peak = time.monotonic(), 0
    with log.open("w") as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = psutil.Popen(shlex.split(command), cwd=folder, env=env, **streams)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
                process.wait(0.2)
    seconds = time.monotonic() - began
    if process.wait():
        sys.exit(f"This failed, as {log} shows: {command}")
    physics_s, rendering_s, flops = sum((np.fromfile(path) for path in probes.iterdir()), np.zeros(3))
    bare = {"physics": physics_s, "rendering": rendering_s / (os.cpu_count() or 1), "products": flops / peak_flops()}
    return {"seconds": seconds, "gigabytes": peak / 1e9, **bare}


def run_case(task: str, interface: str, n: int, out: Path) -> dict[str, float]:
    policies = {
        read_json(path / "report.json")["env"]["type"]: name for name, path in reversed(reference_policies().items())
    }
    data = out / f"{task}_{n}"
    if interface == "collect":
        shutil.rmtree(data, ignore_errors=True)
    elif "{data}" in INTERFACES[interface][0] and not data.is_dir():
        run_case(task, "collect", n, out)
    with TemporaryDirectory(dir=out) as folder, arm_flags(interface, task, Path(folder)) as arm:
        words = {"gym": GYM, "id": TaskOptions.get_choice_class(task).info.gym_id, "data": str(data)}
        facts = {"task": task, "policy": policies[task], "n": n, "half": n // 2, "batch": min(n, 50), "arm": arm}
        command = INTERFACES[interface][0].format(**facts, **{name: shlex.quote(word) for name, word in words.items()})
        return {"n": n} | measure(command, Path(folder), out / "last.log")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    for name, every in {"tasks": TaskOptions.get_known_choices(), "interfaces": INTERFACES, "sizes": SIZES}.items():
        parser.add_argument(f"--{name}", nargs="*", choices=list(every), default=list(every))
    args = parser.parse_args()
    (out := args.out.resolve()).mkdir(parents=True, exist_ok=True)
    results = read_json(path) if (path := out / "results.json").is_file() else {}
    cases = {
        f"{interface} | {task} | {size}": (task, interface, n)
        for interface, (_, counts) in INTERFACES.items()
        for task in TaskOptions.get_known_choices()
        for size, n in zip(SIZES, counts, strict=True)
        if n and _ONLY.get(interface, task) == task and (interface, task) not in _REFUSED
    }
    asked = [*args.tasks, *args.interfaces, *args.sizes]
    for name in tqdm([name for name in cases if name not in results and set(name.split(" | ")) <= set(asked)]):
        results[name] = run_case(*cases[name], out)
        write_json(path, results)
    print("| Interface | Task | Size | n | Seconds | GB | Physics | Rendering | Products | Times their sum |")
    print("|---" * 10 + "|")
    for name in filter(results.get, cases):
        n, seconds, gigabytes, *bare = results[name].values()
        figures = [f"{n:,}", f"{seconds:.1f}", f"{gigabytes:.1f}", *(f"{part:.1f}" for part in bare)]
        print(f"| {name} | {' | '.join(figures)} | {f'{seconds / sum(bare):.1f}' if sum(bare) >= 0.5 else ''} |")


if __name__ == "__main__":
    main()
