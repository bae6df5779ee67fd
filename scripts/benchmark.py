"""Simulated seconds per CPU-second through Gymnasium, beside so101-nexus. Run it with `make benchmark`.

Every case runs in a process of its own, with uniformly random actions and automatic resets, and is timed after a
warm-up. CPU time counts all threads. The cases take turns, and each one's median is reported.
One world stands for `gym.make`. Last comes the time that the plugin adds to LeRobot's commands.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from typing import Any

import gymnasium as gym

SIDE = 96
OURS: dict[str, tuple[int, dict[str, Any]]] = {
    "state": (256, {"obs_type": "environment_state_agent_pos"}),
    "single": (1, {"obs_type": "environment_state_agent_pos"}),
    "cameras": (32, {}),
    "cameras, meshes and shadows": (32, {"meshes": True, "shadows": True}),
}
PEERS = {
    "peer state": ("MuJoCoPickLift-v1", 16, False),
    "peer state, mjbatch": ("MJBatchPickLift-v1", 64, False),
    "peer single": ("MuJoCoPickLift-v1", 1, False),
    "peer cameras": ("MuJoCoPickLift-v1", 2, True),
}
STARTS = {
    "calibrate": "CalibrateConfig, args=['--robot.type=so101_follower', '--robot.port=none']",
    "train": "TrainPipelineConfig, args=['--policy.type=diffusion', '--dataset.repo_id=me/data']",
}
START = """
import sys, time, draccus
from lerobot.scripts import lerobot_{0} as script
if not {1}:  # On Python 3.14, LeRobot alone cannot read its flags. The plugin pays for this within its time.
    from lerobot_bottle.settings import allow_union_flags
    allow_union_flags()
sys.argv, began = ["lerobot-{0}"], time.monotonic()
if {1}:
    import lerobot_env_bottle
draccus.parse(script.{2})
print(time.monotonic() - began)
"""


def gym_env(env_id: str, worlds: int, **options: Any) -> Any:
    return gym.make_vec(env_id, worlds, **options) if worlds > 1 else gym.make(env_id, **options)


def make(case: str) -> Any:
    if case in OURS:
        worlds, options = OURS[case]
        size: dict[str, Any] = {"observation_height": SIDE, "observation_width": SIDE}
        import lerobot_bottle  # noqa: F401

        return gym_env("lerobot_bottle/BottleLift-v0", worlds, **size, **options)
    import so101_nexus as peer
    import so101_nexus.mjbatch
    import so101_nexus.mujoco

    env_id, worlds, cameras = PEERS[case]
    if not cameras:
        return gym_env(env_id, worlds)
    seen = [peer.JointPositions(), peer.WristCamera(SIDE, SIDE), peer.OverheadCamera(SIDE, SIDE)]
    return gym.make_vec(env_id, worlds, config=peer.PickConfig(observations=seen))


def measure(case: str, seconds: float) -> float:
    env = make(case)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(500)]
    env.reset(seed=0)
    env.step(actions[-1])
    worlds, steps, began = getattr(env, "num_envs", 1), 0, time.process_time()
    while (used := time.process_time() - began) < seconds:
        for _ in range(50 if worlds == 1 else 1):  # Reading the clock is not free.
            _, _, terminated, truncated, _ = env.step(actions[steps % len(actions)])
            steps += 1
            if worlds == 1 and (terminated or truncated):
                env.reset()
    metadata = env.envs[0].metadata if hasattr(env, "envs") else env.metadata
    env.close()
    return steps * worlds / metadata["render_fps"] / used


def start_s(command: str, plugin: bool) -> float:
    """From LeRobot's own imports to the parsed flags."""
    script = START.format(command, plugin, STARTS[command])
    return float(subprocess.check_output([sys.executable, "-c", script], stderr=subprocess.DEVNULL).split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="the Python of an environment with so101-nexus")
    parser.add_argument("--seconds", type=float, default=6, help="CPU-seconds for each measurement")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--case", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.case:
        print(measure(args.case, args.seconds))
        return
    pythons = dict.fromkeys(OURS, sys.executable) | dict.fromkeys(PEERS if args.peer else (), args.peer)
    headless = {"MUJOCO_GL": "egl"} if sys.platform == "linux" else {}  # The peer draws with OpenGL.
    rates: dict[str, list[float]] = {case: [] for case in pythons}
    for _ in range(args.rounds):
        for case, python in pythons.items():
            command = [python, __file__, "--case", case, "--seconds", str(args.seconds)]
            output = subprocess.check_output(
                command, text=True, env={**(headless if case in PEERS else {}), **os.environ}
            )
            rates[case].append(float(output.split()[-1]))
            print(f"{case}: {rates[case][-1]:.4g}", file=sys.stderr)
    median = {case: statistics.median(values) for case, values in rates.items()}
    print("| Case | Simulated s per CPU-s | Times the peer's best |\n|---|---|---|")
    for case, rate in median.items():
        rivals = [median[peer] for peer in median if peer.startswith(f"peer {case.split(',')[0]}")]
        print(f"| {case} | {rate:.3g} | {f'{rate / max(rivals):.1f}' if rivals else ''} |")
    for name in STARTS:
        added = [start_s(name, plugin=True) - start_s(name, plugin=False) for _ in range(args.rounds)]
        print(f"The plugin adds {statistics.median(added):+.2f} s to lerobot-{name}")


if __name__ == "__main__":
    main()
