import errno
import json
import signal
import subprocess
import time

import gymnasium as gym
import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import torch
from conftest import BIN, run_command
from lerobot.datasets.lerobot_dataset import LeRobotDataset

import lerobot_env_bottle  # noqa: F401
from lerobot_bottle.cli import main
from lerobot_bottle.data import writer
from lerobot_bottle.data.collect import collect
from lerobot_bottle.files import sha256
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions

SMALL = {"observation_height": 24, "observation_width": 32}


def command(root, episodes, *extra):
    size = [f"--env.{name}={value}" for name, value in SMALL.items()]
    target = ["--dataset.repo_id=me/lift", f"--dataset.root={root}"]
    return ["collect", "--env.type=bottle_lift", f"--episodes={episodes}", *size, *target, *extra]


def contents(root):
    return {path.relative_to(root): sha256(path) for path in root.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("collected") / "lift"
    main(command(root, 26))
    return root


def test_lerobot_opens_it_without_the_plugin(root):
    script = f"""
import sys
sys.modules.update(lerobot_bottle=None, lerobot_env_bottle=None)
from lerobot.datasets.lerobot_dataset import LeRobotDataset
data = LeRobotDataset("me/lift", root={str(root)!r}, video_backend="pyav")
print(data.num_episodes, data.fps, data[len(data) - 1]["observation.images.wrist"].shape, data[0]["task"])
"""
    assert "26 30 torch.Size([3, 24, 32]) Lift the bottle" in run_command("python", "-c", script)


def test_it_records_seeds_sources_counts_and_shoves_and_no_privileged_state(root):
    data = LeRobotDataset("me/lift", root=root)
    seeds = list(data.meta.episodes["seed"])
    assert seeds == sorted(set(seeds)) and seeds[0] >= 1_000_000 and set(data.meta.episodes["source"]) == {"expert"}
    assert json.loads((root / "meta/collection.json").read_text()) == {"attempted": seeds[-1] - 999_999, "kept": 26}
    frames = pq.read_table(root / "data")
    assert 0.02 < frames["disturbed"].to_numpy().mean() < 0.2
    assert "observation.environment_state" not in data.features
    actions = np.stack(frames["action"].to_numpy())
    np.testing.assert_allclose(data.meta.stats["action"]["std"], actions.std(axis=0), rtol=1e-3)


def test_stored_actions_replay_to_the_same_states_frames_and_outcome(root):
    data = LeRobotDataset("me/lift", root=root, episodes=[11], return_uint8=True)
    options = json.loads((root / "meta/lerobot_bottle.json").read_text())["env"]
    env = gym.make("lerobot_bottle/BottleLift-v0", **options)
    seen, _ = env.reset(seed=data.meta.episodes[11]["seed"])
    stored, drawn = [], []
    for index in range(len(data)):
        frame = data[index]
        np.testing.assert_array_equal(seen["agent_pos"], frame["observation.state"])
        stored.append(frame["observation.images.wrist"].permute(1, 2, 0).numpy().mean(axis=-1))
        drawn.append(seen["pixels"]["wrist"].mean(axis=-1))
        seen, _, terminated, _, info = env.step(frame["action"].numpy())
    assert terminated and info["is_success"]
    error = {shift: np.abs(np.roll(stored, shift, axis=0) - drawn)[2:-2].mean() for shift in (-1, 0, 1)}
    assert min(error, key=error.get) == 0 and error[0] < 5


def test_lerobots_own_tools_edit_it(root, tmp_path):
    from lerobot.datasets.dataset_tools import delete_episodes

    fewer = delete_episodes(LeRobotDataset("me/lift", root=root), list(range(8)), tmp_path / "fewer", "me/fewer")
    assert fewer.num_episodes == 18 and fewer[0]["observation.images.front"].shape == (3, 24, 32)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_collection_keeps_its_episodes_and_completes_the_same(root, tmp_path, stop):
    process = subprocess.Popen(
        [BIN / "lerobot-bottle", *command(tmp_path, 26)],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not (tmp_path / "meta/info.json").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(stop)
    assert process.wait() != 0
    partial = LeRobotDataset("me/lift", root=tmp_path)
    assert 8 <= partial.num_episodes < 26 and partial[len(partial) - 1]["observation.images.front"].ndim == 3
    main(command(tmp_path, 26))
    assert contents(tmp_path).keys() == contents(root).keys()
    for table in ("data", "meta/episodes"):
        assert pq.read_table(tmp_path / table).equals(pq.read_table(root / table))


def test_a_full_disk_loses_nothing_finished(root, tmp_path, monkeypatch, refusal):
    def write_until_full(table, path, **options):
        if "file-001" in str(path) and "/meta/episodes/" in str(path):
            path.write_bytes(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        write_table(table, path, **options)

    write_table = pq.write_table
    with monkeypatch.context() as patch:
        patch.setattr(writer.pq, "write_table", write_until_full)
        assert "No space left" in refusal(*command(tmp_path, 26))
    assert LeRobotDataset("me/lift", root=tmp_path).num_episodes == 8
    main(command(tmp_path, 26))
    assert pq.read_table(tmp_path / "data").equals(pq.read_table(root / "data"))


def test_nothing_is_overwritten(root, tmp_path, refusal):
    before = contents(root)
    main(command(root, 26))
    assert "already has 26" in refusal(*command(root, 5))
    assert "servo: '7v4' there, '12v' here" in refusal(*command(root, 30, "--env.servo=12v"))
    assert contents(root) == before
    (tmp_path / "notes.txt").write_text("mine")
    assert "other files" in refusal(*command(tmp_path, 1))
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_test_seeds_are_never_demonstrated(tmp_path, refusal):
    assert "from 1,000,000" in refusal(*command(tmp_path, 1, "--seed=10000"))


def bytes_moved():
    counters = dict(line.split(": ") for line in open("/proc/thread-self/io").read().splitlines())  # noqa: PTH123, SIM115
    return int(counters["rchar"]) + int(counters["wchar"])


@pytest.mark.skipif("sys.platform != 'linux'", reason="counts bytes through /proc")
def test_the_cost_of_an_episode_stays_flat(tmp_path):
    """In bytes read and written, which unlike time is the same on every machine."""
    options = BottleLiftOptions(observation_height=8, observation_width=8, cameras="front")
    costs = {}
    for name, episodes in (("warm-up", 8), ("small", 16), ("large", 160)):
        before = bytes_moved()
        collect(options, tmp_path / name, episodes)
        written = bytes_moved()
        data = LeRobotDataset("me/lift", root=tmp_path / name, video_backend="pyav")
        opened = bytes_moved()
        for index in np.linspace(0, len(data) - 1, 40, dtype=int):
            data[int(index)]
        costs[name] = np.array([(written - before) / episodes, (opened - written) / episodes, bytes_moved() - opened])
    assert (costs["large"] < 1.3 * costs["small"]).all(), costs


def test_the_training_cache_serves_true_frames_and_masks_what_follows_a_shove(tmp_path):
    one_look = {"base": "none", "scale": {"bottle_size": 1}}
    options = BottleLiftOptions(**SMALL, disturbances=True, randomization=one_look)
    root = tmp_path / "whole"
    collect(options, root, 6)
    collect(options, tmp_path / "cache", 6, frame_stride=5)
    deltas = {"action": [i / 30 for i in range(16)], "observation.state": [-2 / 30, -1 / 30, 0]}
    cache = LeRobotDataset("me/cache", root=tmp_path / "cache", delta_timestamps=deltas, episodes=[1, 4])
    whole = LeRobotDataset("me/lift", root=root, delta_timestamps=deltas)
    shoved = pq.read_table(root / "data")["disturbed"].to_numpy()
    samples = {int(item["index"]): item for item in cache.__getitems__(list(range(len(cache))))}
    assert {int(item["episode_index"]) for item in samples.values()} == {1, 4} and len(samples) > 25
    for index, item in samples.items():
        truth = whole[index]
        assert torch.equal(item["action"], truth["action"])
        assert torch.equal(item["observation.state"], truth["observation.state"])
        after_shove = np.cumsum(np.append(shoved, [False] * 16)[index : index + 16]) > 0
        np.testing.assert_array_equal(item["action_is_pad"], truth["action_is_pad"].numpy() | after_shove)
        assert (item["observation.images.wrist"] - truth["observation.images.wrist"]).mean(dim=0).abs().mean() < 0.025


def test_a_cache_that_is_larger_than_memory_trains(tmp_path):
    """Its frames are made huge afterwards, as sparse files that take no room on the disk."""
    memory, shape, root = psutil.virtual_memory().total, (2048, 2048, 3), tmp_path / "cache"
    small = BottleLiftOptions(observation_height=8, observation_width=8)
    collect(small, root, memory // 400_000_000, frame_stride=5)
    for path in root.glob("frames/observation.images.*/*/*.npy"):
        np.lib.format.open_memmap(path, "w+", np.uint8, (len(np.load(path)), *shape))
    assert sum(path.stat().st_size for path in root.rglob("*.npy")) > memory
    data = ["--dataset.repo_id=me/huge", f"--dataset.root={root}", "--num_workers=0"]
    run_command("lerobot-train", "--policy.type=act_lite", *data, "--steps=3", "--batch_size=2", cwd=tmp_path)
    assert list(tmp_path.glob("outputs/train/*/*/checkpoints/000003"))


def test_a_second_call_cannot_move_the_split(tmp_path, refusal):
    main(command(tmp_path, 2, "--eval_split=0.5"))
    frozen = sha256(tmp_path / "meta/manifest.json")
    assert "--eval_split=0.5" in refusal(*command(tmp_path, 3)) and sha256(tmp_path / "meta/manifest.json") == frozen
