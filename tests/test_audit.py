import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ENV

from lerobot_bottle.cli import main
from lerobot_bottle.files import read_json, sha256

DATA, EPISODES = "data/chunk-000/file-000.parquet", "meta/episodes/chunk-000/file-000.parquet"
VIDEO = "videos/observation.images.front/chunk-000/file-000.mp4"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    home = tmp_path_factory.mktemp("audit")
    size = ["--env.observation_height=16", "--env.observation_width=16"]
    main(["collect", ENV, "--episodes=10", *size, "--dataset.repo_id=me/lift", f"--dataset.root={home}/data"])
    main(["audit", f"--dataset.root={home}/data", f"--output_dir={home}"])
    return home


@pytest.fixture
def root(clean, tmp_path):
    return shutil.copytree(clean / "data", tmp_path / "data")


def rewrite(name, change):
    def spoil(root):
        change(pd.read_parquet(root / name)).to_parquet(root / name)

    return spoil


def test_a_clean_dataset_is_described(clean):
    result = read_json(clean / "audit.json")
    assert not result["problems"] and result["replay"] == {"episodes": 10, "max_state_error": 0}
    assert result["sha256"][VIDEO] == sha256(clean / "data" / VIDEO) and result["seeds"]["kinds"] == {"training": 10}
    assert all(sum(counts.values()) == 10 for counts in result["groups"].values())
    distance = result["starts"]["bottle_distance_m"]
    assert (distance["low"], distance["high"], sum(distance["counts"])) == pytest.approx((0.29, 0.39, 10))
    assert 20 < result["speeds_per_s"]["shoulder_lift.pos"]["p95"] < 250 and (clean / "audit.png").is_file()


def first_episode_twice(frames):
    first = frames[frames.episode_index == 0]
    return pd.concat([frames[frames.episode_index != 1], first.assign(episode_index=1)])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (rewrite(EPISODES, lambda rows: rows.assign(seed=[10_000, *rows.seed[1:]])), "1 episodes are on test seeds"),
        (rewrite(EPISODES, lambda rows: rows.assign(seed=[rows.seed[1], *rows.seed[1:]])), "is used 2 times"),
        (rewrite(DATA, lambda frames: frames.assign(action=frames["observation.state"])), "replays to"),
        (rewrite(DATA, lambda frames: frames.assign(action=frames.action * np.float32("inf"))), "non-finite"),
        (rewrite(DATA, lambda frames: frames.drop(index=7)), "episode 0 has"),
        (rewrite(DATA, first_episode_twice), "episode 1 is a copy of episode 0"),
        (lambda root: (root / DATA).write_bytes(b"half"), "file-000.parquet is unreadable"),
        (lambda root: (root / VIDEO).write_bytes((root / VIDEO).read_bytes()[:2000]), f"{VIDEO} has 0 readable"),
        (lambda root: (root / VIDEO).unlink(), f"{VIDEO} has 0 readable"),
    ],
)
def test_each_fault_is_named(root, tmp_path, refusal, spoil, message):
    spoil(root)
    assert "has problems" in refusal("audit", f"--dataset.root={root}", f"--output_dir={tmp_path}")
    assert message in "\n".join(read_json(tmp_path / "audit.json")["problems"])


def test_a_file_that_changed_since_an_earlier_audit_is_named(clean, root, tmp_path, refusal):
    (root / "meta/stats.json").write_text("{}")
    flags = [f"--dataset.root={root}", f"--previous={clean}/audit.json", f"--output_dir={tmp_path}"]
    assert "meta/stats.json differs" in refusal("audit", *flags)


def test_a_recording_from_elsewhere_shows_its_opening_pause(root, tmp_path):
    def hesitate(frames):
        state = frames["observation.state"]
        return frames.assign(**{"observation.state": [state[45] if row < 45 else state[row] for row in frames.index]})

    (root / "meta/lerobot_bottle.json").unlink()
    rewrite(DATA, hesitate)(root)
    main(["audit", f"--dataset.root={root}", f"--output_dir={tmp_path}"])
    result = read_json(tmp_path / "audit.json")
    assert result["pauses"]["opening_s"]["max"] == 1.5 and "replay" not in result
