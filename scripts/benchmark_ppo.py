"""PPO's samples per second beside stable-baselines3's, and where our time goes. Run it with `make benchmark-ppo`.

Ours is `lerobot-train` itself. The peer gets the same networks, rollout size, minibatches, epochs, action mapping and
reward terms, on `gym.make` envs in each of its two vector envs. Every case has a process of its own, and starts timing
after a rollout's warm-up.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from lerobot_bottle.tasks import BottleLiftOptions
from lerobot_bottle.tasks.options import STATE

INFO = BottleLiftOptions.info
PEERS = {"stable-baselines3, DummyVecEnv": 16, "stable-baselines3, SubprocVecEnv": 4}


class Shaped(gym.Wrapper):
    """One sample of our PPO as one step."""

    def __init__(self, repeat: int) -> None:
        super().__init__(gym.make(INFO.gym_id, obs_type=STATE, disable_env_checker=True))
        self._repeat, self._task = repeat, self.get_wrapper_attr("simulation")
        self.action_space = gym.spaces.Box(-1, 1, (len(INFO.max_lead),))

    def step(self, output: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        for _ in range(self._repeat):
            seen, _, terminated, truncated, _ = self.env.step(self._task.agent_pos()[0] + output * INFO.max_lead)
            if terminated or truncated:
                break
        reward = sum(INFO.rewards[name] * value.item() for name, value in self._task.reward_terms().items())
        return seen, reward, terminated, truncated, {}


def _make_env(repeat: int) -> gym.Env:
    return gym.wrappers.FlattenObservation(Shaped(repeat))


def _settings() -> tuple[Any, int]:
    from lerobot_bottle.plugin.recipes import recipe
    from lerobot_bottle.policies.ppo.configuration_ppo import PpoConfig

    return PpoConfig(device="cpu"), recipe("ppo", "cpu")["batch_size"]


def peer(case: str, rollouts: int) -> dict[str, float]:
    from stable_baselines3 import PPO
    from stable_baselines3.common import env_util, vec_env

    (config, batch_size), count = _settings(), PEERS[case]
    kind = getattr(vec_env, case.split()[-1])
    envs = env_util.make_vec_env(partial(_make_env, config.rollout_repeat), count, seed=1_000_000, vec_env_cls=kind)
    model = PPO(
        "MlpPolicy",
        vec_env.VecNormalize(envs),
        n_steps=config.rollout_samples // count,
        batch_size=batch_size,
        n_epochs=config.epochs,
        gamma=config.gamma,
        gae_lambda=config.gae_lambda,
        clip_range=config.clip_ratio,
        ent_coef=config.entropy_coef,
        policy_kwargs={
            "net_arch": list(config.hidden_sizes),
            "activation_fn": torch.nn.SiLU,
            "log_std_init": np.log(config.initial_std),
        },
        device="cpu",
    )
    model.learn(config.rollout_samples)
    began = time.perf_counter()
    model.learn(rollouts * config.rollout_samples, reset_num_timesteps=False)
    return {"samples_per_s": rollouts * config.rollout_samples / (time.perf_counter() - began)}


def ours(rollouts: int) -> dict[str, float]:
    """Matrix products are timed over further rollouts, since the profiler slows all else."""
    from lerobot.scripts import lerobot_train
    from mjbatch import Batch

    from lerobot_bottle.policies.ppo.trainer import Trainer

    (config, batch_size), profiled = _settings(), 5
    marks: list[tuple[float, float]] = []
    physics_s, profiler = [0.0], torch.profiler.profile()
    step, next_rollout = Batch.step, Trainer._next_rollout

    def timed_step(*args: Any, **kwargs: Any) -> None:
        began = time.perf_counter()
        step(*args, **kwargs)
        physics_s[0] += time.perf_counter() - began

    def marked_rollout(trainer: Trainer) -> None:
        marks.append((time.perf_counter(), physics_s[0]))
        if len(marks) == rollouts + 2:
            profiler.start()
        if len(marks) == rollouts + 2 + profiled:
            profiler.stop()
        next_rollout(trainer)

    Batch.step, Trainer._next_rollout = timed_step, marked_rollout  # type: ignore[method-assign, assignment]
    steps = (rollouts + 1 + profiled) * config.epochs * (config.rollout_samples // batch_size) + 1
    with TemporaryDirectory() as folder:
        sys.argv[1:] = ["--policy.type=ppo", f"--env.type={INFO.name}", f"--steps={steps}", f"--save_freq={steps}"]
        sys.argv += [f"--output_dir={folder}/run", "--trackio.enable=false"]
        lerobot_train.main()
    wall, physics = np.subtract(marks[rollouts + 1], marks[1]) / rollouts
    products = [event for event in profiler.key_averages() if event.key in ("aten::mm", "aten::addmm")]
    products_s = sum(event.self_cpu_time_total for event in products) / 1e6 / profiled
    return {"samples_per_s": config.rollout_samples / wall, "physics": physics / wall, "products": products_s / wall}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollouts", type=int, default=100, help="ours; the peer plays a twentieth as many")
    parser.add_argument("--case", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.case:
        print(json.dumps(peer(args.case, -(-args.rollouts // 20)) if args.case in PEERS else ours(args.rollouts)))
        return
    results = {}
    for case in ("lerobot_bottle", *PEERS):
        output = subprocess.check_output([sys.executable, __file__, f"--case={case}", f"--rollouts={args.rollouts}"])
        results[case] = json.loads(output.splitlines()[-1])
    best = max(results[case]["samples_per_s"] for case in PEERS)
    print("| Case | Samples per s | Times the peer's best |\n|---|---|---|")
    for case, result in results.items():
        print(f"| {case} | {result['samples_per_s']:.0f} | {result['samples_per_s'] / best:.1f} |")
    print(
        "Of our time, physics takes {physics:.0%} and matrix products {products:.0%}.".format(
            **results["lerobot_bottle"]
        )
    )


if __name__ == "__main__":
    main()
