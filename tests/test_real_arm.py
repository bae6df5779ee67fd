"""LeRobot's own commands on the emulator and on the simulated robot, from recording to trials."""

import os
import pty
import signal
import subprocess
import time
from queue import SimpleQueue

import numpy as np
import pytest
from conftest import BIN, ENV, REFERENCE, edit_json, run_command

from lerobot_bottle.cli import main
from lerobot_bottle.data.source import Source
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json, write_json
from lerobot_bottle.hardware.emulator.link import COMMANDS, ask, device_flags, launched, read_log
from lerobot_bottle.hardware.guarded import FOLDED
from lerobot_bottle.policies.player import identity
from lerobot_bottle.release.card import render_card
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.bottle_lift.jog import Jog
from lerobot_bottle.tasks.task import Outcome

QUIET = ["--play_sounds=false", "--dataset.rgb_encoder.vcodec=h264"]
SIM = ["--robot.type=sim", "--robot.env.type=bottle_lift", "--robot.env.observation_height=32"]


@pytest.fixture(scope="module")
def desk(tmp_path_factory, calibration):
    flags = [f"--follower={calibration}", "--episode_time_s=4", "--reset_time_s=2", "--env.observation_width=96"]
    with launched(tmp_path_factory.mktemp("desk"), *flags) as folder:
        yield folder


def devices(desk):
    flags = device_flags(desk, ("wrist", "front"), 96, 96)
    return flags["robot"], ["--teleop.type=so101_leader", *flags["teleop"]]


def record(root, *flags, seconds=4, episodes=1):
    times = [f"--dataset.episode_time_s={seconds}", f"--dataset.num_episodes={episodes}"]
    return ["--dataset.repo_id=me/lifts", f"--dataset.root={root}", *times, *QUIET, *flags]


@pytest.mark.arm
def test_from_stock_recording_through_a_fine_tuned_policy_to_trials(desk, tmp_path):
    robot, leader = devices(desk)
    stock = ["--robot.type=so101_follower", *robot, *leader, "--dataset.reset_time_s=2", "--dataset.single_task=Lift"]
    assert "push_to_hub=False" in run_command("lerobot-record", *record(tmp_path / "raw", *stock, episodes=2))
    info = read_json(tmp_path / "raw/meta/info.json")
    assert info["fps"] == 30 and info["features"]["action"]["names"] == SO101.feature_names
    main(["import", f"--source={tmp_path}/raw", "--dataset.repo_id=me/lifts", f"--dataset.root={tmp_path}/lifts"])
    report = read_json(tmp_path / "lifts/meta/import.json")
    assert report["units"] == "degrees" and len(report["episodes"]) == 2 and not report["replay"]["suspect"]

    small = [
        "--steps=2",
        "--episodes=2",
        "--validation_episodes=1",
        "--test_episodes=1",
        f"--output_dir={tmp_path}/run",
    ]
    mix = [f"--recordings={tmp_path}/lifts", "--recorded_share=0.5", f"--env.cell={desk}/true_cell.yaml"]
    main(["run", ENV, f"--policy.path={REFERENCE}", *mix, *small])
    bundle = tmp_path / "run/policy"
    assert (
        BottleLiftOptions(cell=str(bundle / "cell.yaml")).desk == BottleLiftOptions(cell=f"{desk}/true_cell.yaml").desk
    )

    trials = ["--strategy.type=trials", "--strategy.episodes=2", "--duration=1", "--strategy.note=a | <b>"]
    run_command("lerobot-rollout", f"--policy.path={bundle}", "--robot.type=so101_guarded", *robot, *trials)
    (run,) = read_json(bundle / "trials.json")["runs"]
    assert run["emulated"] and run["outcomes"] == ["failure"] * 2 and run["steps"] > 10
    card = (bundle / "README.md").read_text()
    for line in (
        "2 recorded episodes, which gave 50%",
        "No real arm moved",
        r"a \| \<b\> | 0 of 2",
        "--env.cell=cell.yaml",
    ):
        assert line in card
    assert "no results on a real arm" in card and "On a real arm" not in card


def test_recordings_with_no_cell_are_mixed_with_episodes_on_any_desk():
    from lerobot_bottle.plugin.defaults import fill_train

    for more, expected in (({}, "any_desk"), ({"cell": "another_desk"}, "wide")):
        flags = {"policy": {"type": "act_lite"}, "env": {"type": "bottle_lift", "recordings": "me/lifts", **more}}
        assert fill_train(flags, None) and flags["env"]["demonstration_randomization"] == expected


@pytest.mark.arm
def test_ctrl_c_parks_the_arm_and_the_recording_holds_what_was_sent(desk, tmp_path):
    ask(desk, "pose_by_hand", pose=list(FOLDED))
    ask(desk, "place_bottle")
    before = len(read_log(desk / COMMANDS))
    flags = ["--robot.type=so101_guarded", "--robot.max_speed_deg_s=20", *devices(desk)[0], "--strategy.type=episodic"]
    data = [*record(tmp_path / "data", seconds=60), "--dataset.repo_id=me/rollout_lifts", "--task=Lift"]
    command = [BIN / "lerobot-rollout", f"--policy.path={REFERENCE}", *flags, *data]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("Recording episode" in line for line in process.stderr)
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        assert "Parking" in process.stderr.read() and process.wait() == 0
    commands = read_log(desk / COMMANDS)[before:]
    assert not any(commands[-1]["torque"]) and all(commands[-8]["torque"])
    assert np.allclose(commands[-7]["position"][:5], FOLDED[:5], atol=10)
    goals = np.array([command["goal"] for command in commands])
    (episode,) = Source(tmp_path / "data").recordings
    assert len(episode) > 10 and all(np.abs(goals - action).max(axis=1).min() < 0.1 for action in episode.action)


def test_real_trials_have_a_table_of_their_own_and_emulated_ones_never_join_it(bundle):
    about = {"date": "2027-01-01", "note": "", "transfer": False, "steps": 900, "late_steps": 2}
    runs = [
        about | {"emulated": False, "outcomes": ["success"] * 8 + ["failure", "stopped"]},
        about | {"emulated": True, "outcomes": ["success"] * 5},
    ]
    write_json(
        bundle / "trials.json",
        {"format_version": 1, "policy": identity(read_json(bundle / "contract.json")), "runs": runs},
    )
    real, emulated = render_card(bundle).split("## Rehearsed on emulated servos")
    assert "**80.0% on a real arm**" in real and "| 8 of 10 | 49.0% to 94.3% |" in real
    assert "5 of 5" in emulated and "5 of 5" not in real and "no results on a real arm" not in real
    edit_json(bundle / "trials.json", lambda record: record["runs"][1].pop("emulated"))
    with pytest.raises(UserError, match="not a whole record"):
        render_card(bundle)


def test_the_expert_teleoperates_the_simulated_robot(tmp_path):
    run_command("lerobot-record", *record(tmp_path / "data", *SIM, "--teleop.type=sim_expert", seconds=60, episodes=2))
    for episode in Source(tmp_path / "data").recordings:
        assert 90 < len(episode) < 300 and episode.agent_pos[-1, -1] - episode.action[-1, -1] > 5  # It ends in a grip.


@pytest.mark.arm
def test_a_leader_arm_teleoperates_the_simulated_robot(tmp_path):
    # After its first second, this leader goes to another start and stays there.
    with launched(tmp_path / "desk", "--episode_time_s=1", "--reset_time_s=3600") as desk:
        run_command("lerobot-record", *record(tmp_path / "data", *SIM, *devices(desk)[1], seconds=4))
    (episode,) = Source(tmp_path / "data").recordings
    assert np.allclose(episode.agent_pos[-1], episode.action[-1], atol=5)
    assert not np.allclose(episode.agent_pos[0], episode.action[-1], atol=1)


def test_keys_in_a_terminal_teleoperate_the_simulated_robot(tmp_path):
    ours, theirs = pty.openpty()
    command = [BIN / "lerobot-record", *record(tmp_path / "data", *SIM, "--teleop.type=sim_keyboard", seconds=2)]
    with subprocess.Popen(command, stdin=theirs, stderr=subprocess.PIPE, text=True) as process:
        assert any("Recording episode" in line for line in process.stderr)
        os.write(ours, b"a" * 16)
        process.communicate()
    (episode,) = Source(tmp_path / "data").recordings
    assert episode.action[-1, 0] - episode.agent_pos[0, 0] < -20


def test_the_keys_can_lift_the_bottle():
    task, keys = BottleLiftOptions(randomization="none").make(1), SimpleQueue()
    jog = Jog(task, keys)
    task.reset(np.array([0]))
    jog.reset()
    (x, y, height), (bottle_x, bottle_y, _) = task.tool_position[0], task.bottle.position[0]
    turn = round((np.arctan2(bottle_y, bottle_x) - np.arctan2(y, x)) / 0.025)
    out = round(100 * (np.hypot(bottle_x, bottle_y) - np.hypot(x, y))) + 2
    aside = ("a" if turn > 0 else "d") * abs(turn) + "aaaa"
    for key in (
        "o"
        + aside
        + "w" * (out - 7)
        + "c" * round(100 * height - 6)
        + "." * 35
        + "w" * 7
        + "." * 20
        + "p"
        + "." * 30
        + "e" * 16
        + "." * 120
    ):
        keys.put(key)
        task.step(jog.act())
    assert task.outcome[0] == Outcome.SUCCESS
