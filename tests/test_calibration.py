"""Calibration files and cell files, and the units that follow from them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import ENV, REFERENCE, edit_json
from hypothesis import given
from hypothesis import strategies as st
from lerobot.motors import MotorCalibration
from lerobot.robots.so_follower import SO101Follower, SO101FollowerConfig

from lerobot_bottle.cli import main
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import read_calibration
from lerobot_bottle.rollout import expert, rollout
from lerobot_bottle.sim.kinematics import Kinematics
from lerobot_bottle.tasks.bottle_lift import INFO, BottleLiftOptions
from lerobot_bottle.tasks.cell import as_read_in, read_cell, write_cell
from lerobot_bottle.tasks.task import Outcome


@pytest.mark.arm
@given(st.lists(st.integers(1510, 2980), min_size=6, max_size=6), st.booleans(), st.sampled_from([0, 1]))
def test_ticks_mean_what_they_do_to_lerobots_driver(calibration, ticks, degrees, drive_mode):
    ours = replace(read_calibration(calibration), drive_mode=(drive_mode,) * 6)
    bus = SO101Follower(SO101FollowerConfig(port="", use_degrees=degrees)).bus
    bus.calibration = {joint: MotorCalibration(**values) for joint, values in ours.by_joint().items()}
    theirs = np.array(list(bus._normalize(dict(enumerate(ticks, 1))).values()))
    assert np.allclose(ours.to_ticks(theirs, percent=not degrees), ticks)
    assert np.allclose(ours.from_ticks(np.array(ticks)), theirs) or not degrees


@given(st.sampled_from([1, -1]), st.floats(-170, 170), st.floats(100, 140))
def test_a_pose_goes_from_real_units_to_the_simulation_and_back(sign, offset, span):
    pose = np.array([0, -90, 90, 45, 0, 100.0])
    cell = {"joints": {"wrist_roll": {"sign": sign, "offset_deg": offset}, "gripper": {"span_deg": span}}}
    robot = as_read_in(cell, SO101)
    assert np.allclose(robot.from_rad(robot.to_rad(pose)), pose)
    assert robot.from_rad(np.radians([0, 0, 0, 0, 10, -10]))[4:] == pytest.approx([sign * 10 + offset, 0])
    assert np.degrees(robot.to_rad(pose))[-1] == pytest.approx(span - 10) and (np.diff(robot.limits, axis=0) > 0).all()


def test_a_calibration_file_is_read_however_it_was_saved(calibration, tmp_path):
    content = dict(reversed(read_json(calibration).items()))
    content["gripper"]["range_min"] = 1510.0
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "arm.json").write_bytes(json.dumps(content, indent=1).replace("\n", "\r\n").encode(encoding))
        assert read_calibration(tmp_path / "arm.json") == read_calibration(calibration)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda c: (c.clear(), c.update(calib_mode=["DEGREE"], homing_offset=[1])), "old format"),
        (lambda c: c.pop("gripper"), "an entry for each"),
        (lambda c: c["elbow_flex"].pop("range_max"), "elbow_flex has no range_max"),
        (lambda c: c["elbow_flex"].update(range_max=900), "elbow_flex spans under"),
        (lambda c: c["elbow_flex"].update(range_max=3.085), "not a whole number"),
        (lambda c: c["elbow_flex"].update(range_max=5000), "from 0 to 4,095"),
        (lambda c: c["elbow_flex"].update(id=2), "id of elbow_flex"),
    ],
)
def test_a_bad_calibration_is_refused_with_the_way_to_recalibrate(calibration, tmp_path, refusal, change, named):
    edit_json(shutil.copyfile(calibration, tmp_path / "arm.json"), change)
    message = refusal("emulate", f"--follower={tmp_path}/arm.json", f"--output_dir={tmp_path}/emulator")
    assert named in message and "lerobot-calibrate" in message


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("joints: {elbow: {offset_deg: 7}}", "Unknown joint 'elbow'"),
        ("joints: {elbow_flex: {sign: 0}}", "sign of elbow_flex"),
        ("joints: {elbow_flex: {offset_deg: 7 deg}}", "no unit"),
        ("bottle: {diameter_mm: 0.065}", "from 20 to 76"),
        ("cameras: {front: {position: [62, 15, 42]}}", "in metres"),
        ("cameras: {front: {position: [0.6, 0.1]}}", "three numbers"),
        ("cameras: {front: {position: [0.29, 0, 0.5]}}", "not along its `up`"),
        ("format_version: 2", "Upgrade"),
    ],
)
def test_a_bad_cell_is_refused_by_name(tmp_path, text, named):
    (tmp_path / "cell.yaml").write_text(text)
    with pytest.raises(UserError, match=named):
        BottleLiftOptions(cell=str(tmp_path / "cell.yaml"))


def test_a_cell_survives_its_file_and_its_record(tmp_path):
    options = BottleLiftOptions(cell="another_desk")
    write_cell(tmp_path / "cell.yaml", options.desk)
    assert read_cell(INFO, tmp_path / "cell.yaml") == options.desk
    assert BottleLiftOptions.from_dict(json.loads(json.dumps(options.record()))).describe() == options.describe()
    assert "cell" not in BottleLiftOptions().record()


def test_the_expert_lifts_an_ordinary_bottle_with_an_arm_that_reads_otherwise():
    joints = {"shoulder_pan": {"sign": -1}, "elbow_flex": {"offset_deg": 7}, "wrist_roll": {"offset_deg": 90}}
    options = BottleLiftOptions(randomization="none")
    task = options.on_desk(BottleLiftOptions(cell="another_desk").desk | {"joints": joints}).make(24)
    episodes = list(rollout(task, expert(task), range(24)))
    assert all(episode.outcome is Outcome.SUCCESS for episode in episodes)
    assert np.allclose(task.bottle.radius, 0.0325) and np.allclose(task.draw["bottle_mass_kg"], 0.1)
    read, true = episodes[0].agent_pos, np.degrees(episodes[0].qpos[:, :5])
    assert np.allclose(read[:, :5], true * [-1, 1, 1, 1, 1] + [0, 0, 7, 0, 90], atol=1e-3)
    kinematics = Kinematics(task.info.robot)
    assert 0.02 < min(map(kinematics.clearance_m, read)) < 0.12


def test_the_cost_of_an_offset_can_be_measured_and_is_marked_as_a_transfer(tmp_path, refusal):
    (tmp_path / "cell.yaml").write_text("joints: {elbow_flex: {offset_deg: 7}}")
    flags = [ENV, f"--policy.path={REFERENCE}", f"--env.cell={tmp_path}/cell.yaml", "--episodes=2", "--videos=false"]
    assert "another cell" in refusal("evaluate", *flags)
    main(["evaluate", *flags, "--env.transfer=true", "--baselines=false", f"--output_dir={tmp_path}"])
    report = read_json(tmp_path / "report.json")
    assert (
        report["env"]["cell"] == {"joints": {"elbow_flex": {"offset_deg": 7}}} and "offset_deg" in report["transfer"][0]
    )
