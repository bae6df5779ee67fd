"""`import` on datasets in the forms that LeRobot has written, and mixing them with scripted episodes."""

import json
import shlex
from functools import cache

import numpy as np
import pandas as pd
import pytest
from conftest import ENV, edit_json
from hub import Repo
from lerobot.datasets.lerobot_dataset import LeRobotDataset

import lerobot_env_bottle  # noqa: F401
from lerobot_bottle.cli import main
from lerobot_bottle.data.collect import Mix, collect
from lerobot_bottle.data.importing import name_cameras
from lerobot_bottle.data.source import Source
from lerobot_bottle.files import read_json, sha256, visible_files
from lerobot_bottle.release.card import render_dataset_card
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import read_calibration
from lerobot_bottle.rollout import expert, rollout
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.video import mp4_writer

STATE, FRONT, WRIST = "observation.state", "observation.images.front", "observation.images.wrist"
IDLE = 30
OLD_NAMES = [f"main_{joint}" for joint in SO101.joints]


@cache
def lifts():
    """Two episodes in degrees, by servos of gain 0.7 and a delay of 2 frames. Each opens with a still second."""
    task = BottleLiftOptions(randomization="none").on_desk({"servo": {"gain": 0.7, "delay_frames": 2}}).make(2)
    episodes = rollout(task, expert(task), range(2))
    return [[np.vstack([[e.agent_pos[0]] * IDLE, track]) for track in (e.agent_pos, e.action)] for e in episodes]


def brightness(step):
    return 20 + step


def write_v21(root, convert=lambda v: v, names=SO101.feature_names, cameras=("top", "gripper"), every=1, tracks=None):
    """Each frame's brightness tells its step."""
    (root / "meta").mkdir(parents=True)
    (root / "data/chunk-000").mkdir(parents=True)
    rows, keys = [], [f"observation.images.{name}" for name in cameras]
    for index, pair in enumerate(tracks or lifts()):
        state, action = (convert(track[::every]).astype(np.float32) for track in pair)
        steps = np.arange(len(state))
        columns = {STATE: list(state), "action": list(action), "frame_index": steps, "episode_index": index}
        pd.DataFrame(columns | {"task_index": index}).to_parquet(root / f"data/chunk-000/episode_{index:06d}.parquet")
        for key in keys:
            (folder := root / "videos/chunk-000" / key).mkdir(parents=True, exist_ok=True)
            with mp4_writer(folder / f"episode_{index:06d}.mp4", 30 // every, 48, 64, 2) as video:
                video.write(np.full((48, 64, 3), brightness(step * every), np.uint8) for step in steps)
        rows.append({"episode_index": index, "length": len(state)})
    tasks = [{"task_index": i, "task": f"Task {i}"} for i in range(len(rows))]
    for name, lines in (("episodes", rows), ("tasks", tasks)):
        (root / f"meta/{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    joints = {"dtype": "float32", "shape": [6], "names": {"motors": list(names)}}
    info = {
        "codebase_version": "v2.1",
        "robot_type": "so100",
        "fps": 30 // every,
        "chunks_size": 1000,
        "total_episodes": len(rows),
        "total_frames": sum(row["length"] for row in rows),
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
        "features": {STATE: joints, "action": joints} | {key: {"dtype": "video", "shape": [48, 64, 3]} for key in keys},
    }
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def flags(source, *more):
    return ["import", f"--source={source}", "--dataset.repo_id=me/lifts", f"--dataset.root={source}_imported", *more]


def imported(source, *more):
    main(flags(source, "--height=16", "--width=16", *more))
    root = source.with_name(f"{source.name}_imported")
    return root, read_json(root / "meta/import.json")


def as_driver(calibration, percent):
    """Degrees as whole ticks, and then as that driver reads them."""
    ranges = read_calibration(calibration)

    def convert(degrees):
        ticks = np.rint(ranges.to_ticks(degrees))
        parts = (ticks - ranges.range_min) / ranges.span_ticks * [200, 200, 200, 200, 200, 100] - [*[100] * 5, 0]
        return parts if percent else ranges.from_ticks(ticks)

    return convert


def as_old_driver(degrees):
    return np.rint((degrees * [1, -1, 1, 1, -1, 1] + [0, 90, 90, 0, 0, 0]) * 4096 / 360) * 360 / 4096


@pytest.mark.parametrize("units", ["degrees", "percent", "old_degrees"])
def test_the_data_settle_their_units_and_come_out_as_ours(tmp_path, calibration, units):
    convert = as_old_driver if units == "old_degrees" else as_driver(calibration, units == "percent")
    source = write_v21(tmp_path / "source", lambda v: convert(v)[:, ::-1], OLD_NAMES[::-1])
    before = {path: sha256(path) for path in source.rglob("*") if path.is_file()}
    root, report = imported(source, f"--calibration={calibration}")
    assert before == {path: sha256(path) for path in source.rglob("*") if path.is_file()}
    assert report["units"] == units and not report["replay"]["suspect"] and report["replay"]["below_table_mm"] == 0
    assert report["trimmed_s"] == pytest.approx([1, 1], abs=0.04)
    assert report["servo"]["delay_frames"] == 2 and report["servo"]["gain"] == pytest.approx(0.7, abs=0.07)
    for recording, (state, action) in zip(Source(root).recordings, lifts(), strict=True):
        assert np.allclose(recording.agent_pos, state[IDLE - 1 :], atol=0.06)
        assert np.allclose(recording.action, action[IDLE - 1 :], atol=0.06)


def test_another_rate_size_and_camera_names_give_a_standard_dataset_in_step(tmp_path):
    root, _ = imported(write_v21(tmp_path / "source", every=2), "--units=degrees")
    dataset = LeRobotDataset("me/lifts", root=root, video_backend="pyav")
    assert dataset.fps == 30 and dataset.meta.camera_keys == [FRONT, WRIST]
    assert (
        dataset.meta.features[STATE]["names"] == SO101.feature_names and dataset[len(dataset) - 1]["task"] == "Task 1"
    )
    for step in (0, 21, 60):
        frame, original = dataset[step], IDLE - 2 + step
        assert frame[FRONT].shape == (3, 16, 16) and 255 * frame[WRIST].mean() == pytest.approx(
            brightness(original), abs=4
        )
        assert np.allclose(frame[STATE], lifts()[0][0][original], atol=1)
    assert "2 episodes" in render_dataset_card(root, "me/lifts")
    main(["audit", f"--dataset.root={root}", f"--output_dir={tmp_path}/audit"])


@pytest.mark.parametrize("kind", ["video", "image"])
def test_what_lerobot_writes_today_is_read_in_step(tmp_path, calibration, kind):
    joints = {"dtype": "float32", "shape": (6,), "names": SO101.feature_names}
    features = {STATE: joints, "action": joints, FRONT: {"dtype": kind, "shape": (64, 96, 3), "names": ["h", "w", "c"]}}
    dataset = LeRobotDataset.create("me/raw", 30, features, tmp_path / "source", "so_follower", kind == "video")
    for episode, tracks in enumerate(lifts()):
        for step, (state, action) in enumerate(
            zip(*(as_driver(calibration, False)(t[25:50]) for t in tracks), strict=True)
        ):
            picture = np.full((64, 96, 3), 30 + 8 * step + 15 * episode, np.uint8)
            dataset.add_frame({STATE: np.float32(state), "action": np.float32(action), FRONT: picture, "task": "Lift"})
        dataset.save_episode()
    dataset.finalize()
    frames = np.concatenate([*Source(imported(tmp_path / "source")[0]).recordings[1].frames(FRONT, 16, 16)])
    assert frames.mean(axis=(1, 2, 3)) == pytest.approx(45 + 8 * np.arange(4, 25), abs=3.9)


def test_units_that_are_open_or_contradicted_stop_the_import(tmp_path, calibration, refusal):
    smooth = write_v21(tmp_path / "smooth", lambda v: v.clip(-99, 99), cameras=())
    assert "could be in degrees or percent" in refusal(*flags(smooth))
    assert "need --calibration" in refusal(*flags(smooth, "--units=percent"))
    percent = write_v21(tmp_path / "percent", as_driver(calibration, True), cameras=())
    assert "shoulder_lift 2365" in refusal(*flags(percent)) and "in percent" in refusal(
        *flags(percent, "--units=degrees")
    )
    (tmp_path / "other.json").write_text(calibration.read_text().replace("3270", "3300"))
    assert "another arm's" in refusal(*flags(percent, "--units=percent", f"--calibration={tmp_path}/other.json"))
    degrees = write_v21(tmp_path / "degrees", as_driver(calibration, False), cameras=())
    assert "not in percent" in refusal(*flags(degrees, "--units=percent", f"--calibration={calibration}"))
    assert not list(tmp_path.glob("*_imported"))


def test_a_wrong_sign_shows_in_the_replay_and_a_cell_puts_it_right(tmp_path, capsys):
    source = write_v21(tmp_path / "source", lambda v: v * [1, 1, 1, -1, 1, 1], cameras=())
    replay = imported(source, "--units=degrees")[1]["replay"]
    assert replay["suspect"] and replay["below_table_mm"] > 50 and "wrist_flex" in replay["flips_that_help"]
    assert "a sign, a zero or the units are wrong" in capsys.readouterr().out
    (tmp_path / "cell.yaml").write_text("joints: {wrist_flex: {sign: -1}}")
    assert not imported(source.rename(tmp_path / "again"), "--units=degrees", f"--cell={tmp_path}/cell.yaml")[1][
        "replay"
    ]["suspect"]


def test_camera_names_that_do_not_tell_get_a_fix_that_works_when_pasted(tmp_path, refusal):
    source = write_v21(tmp_path / "source", cameras=("laptop", "phone"))
    fix = shlex.split(refusal(*flags(source, "--units=degrees")).split("for instance with ")[1])
    assert list(imported(source, "--units=degrees", *fix)[1]["cameras"]) == [FRONT, WRIST]
    keys = [FRONT, "observation.images.side", "observation.images.handeye"]
    assert name_cameras(keys, {}) == {FRONT: keys[0], keys[1]: keys[1], WRIST: keys[2]}


def test_still_and_broken_episodes_are_left_out_by_name(tmp_path):
    state, action = lifts()[0]
    tracks = [(state[:IDLE], action[:IDLE]), (state, action), (state, np.where(action > 60, np.nan, action))]
    report = imported(write_v21(tmp_path / "source", cameras=(), tracks=tracks), "--units=degrees")[1]
    assert report["episodes"] == [1] and set(report["left_out"]) == {"0", "2"}


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda root: next(root.glob("data/*/*1.parquet")).write_bytes(b"version 1"), "episode_000001.parquet"),
        (lambda root: next(root.glob("videos/*/*top/*1.mp4")).unlink(), "top of episode 1"),
        (lambda root: edit_json(root / "meta/info.json", lambda i: i.update(robot_type="koch")), "on a koch"),
        (lambda root: edit_json(root / "meta/info.json", lambda i: i.update(total_episodes=3)), "2 of 3"),
        (lambda root: edit_json(root / "meta/info.json", lambda i: i.update(data_path="../x")), "leads out"),
        (lambda root: edit_json(root / "meta/info.json", lambda i: i.update(total_frames=10**9)), "10,000,000"),
    ],
)
def test_a_damaged_source_is_refused_by_name(tmp_path, refusal, spoil, named):
    spoil(source := write_v21(tmp_path / "source"))
    assert named in refusal(*flags(source, "--units=degrees"))


def test_the_source_is_never_the_target(tmp_path, refusal):
    source = write_v21(tmp_path / "source", cameras=())
    assert "never changed" in refusal(*flags(source, "--units=degrees", f"--dataset.root={source}/inside"))


def test_a_dataset_is_imported_from_the_hub(hub, tmp_path):
    source = write_v21(tmp_path / "source")
    hub.repos["dataset", "me/old"] = repo = Repo(private=False)
    repo.commit({path.relative_to(source).as_posix(): path.read_bytes() for path in visible_files(source)})
    assert "2 episodes" in hub.run(
        "lerobot-bottle", "import", "--source=me/old", "--units=degrees", "--dataset.repo_id=me/new"
    )


def test_a_mix_gives_recordings_their_share_and_collect_puts_them_first(tmp_path, refusal):
    source = write_v21(tmp_path / "source")
    root, _ = imported(source, "--units=degrees")
    options = BottleLiftOptions(observation_height=16, observation_width=16)
    collect(options, tmp_path / "cache", 6, frame_stride=5, mix=Mix(str(root), options, 0.7))
    mixed = LeRobotDataset("me/mix", root=tmp_path / "cache")
    samples = [mixed[index] for index in range(len(mixed))]
    recorded = [sample for sample in samples if sample["episode_index"] < 2]
    assert len(recorded) / len(samples) == pytest.approx(0.7, abs=0.005)
    assert 255 * recorded[40][FRONT].mean() == pytest.approx(brightness(IDLE - 1 + recorded[40]["index"]), abs=5)
    command = [
        "collect",
        ENV,
        "--env.observation_height=16",
        "--dataset.repo_id=me/mix",
        f"--dataset.root={tmp_path}/mix",
    ]
    assert "not settled" in refusal(*command, f"--recordings={source}")
    for episodes in (1, 2):
        main([*command, f"--recordings={root}", f"--episodes={episodes}"])
    listed = LeRobotDataset("me/mix", root=tmp_path / "mix").meta.episodes
    assert list(listed["source"]) == ["recorded", "recorded", "expert", "expert"] and listed["seed"][1] is None
    main(["audit", f"--dataset.root={tmp_path}/mix", f"--output_dir={tmp_path}/audit"])
    assert "first 2 episodes are imported" in render_dataset_card(tmp_path / "mix", "me/mix")
