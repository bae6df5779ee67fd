"""The guarded follower on LeRobot's real driver, judged by what reached the emulated servos."""

import shutil
import time

import draccus
import numpy as np
import pytest
from conftest import REFERENCE, edit_json
from hypothesis import given
from hypothesis import strategies as st

import lerobot_env_bottle  # noqa: F401
from lerobot_bottle.errors import UserError
from lerobot_bottle.hardware import guarded
from lerobot_bottle.hardware.config_guarded import SO101GuardedConfig
from lerobot_bottle.hardware.emulator.link import COMMANDS, TRUE_CELL, ask, device_flags, launched, read_log
from lerobot_bottle.hardware.guarded import FOLDED, GuardError, SO101Guarded
from lerobot_bottle.hardware.limits import Limits
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.rollout import expert, rollout
from lerobot_bottle.sim.kinematics import Kinematics
from lerobot_bottle.tasks.bottle_lift import HOME, INFO, BottleLiftOptions
from lerobot_bottle.tasks.cell import read_cell

KINEMATICS = Kinematics(SO101)
RESTING = [10, -88, 70, 45, -90, 30]
TICK = 0.1  # Degrees, rounded up.
poses = st.lists(st.floats(-200, 200), min_size=6, max_size=6).map(np.array)


@given(st.lists(poses, min_size=1, max_size=4))
def test_no_request_leads_out_of_the_limits(requests):
    limits, last = Limits(KINEMATICS, *SO101.limits, floor_m=0.01, max_step=20), np.array(HOME)
    present = last
    for wanted in np.repeat(requests, 40, axis=0):
        target = limits.next_target(wanted, present, last, 6)
        assert np.abs(target - last).max() <= 6 + 1e-9 and np.abs(target - present).max() <= 20 + 1e-9
        assert (target == target.clip(*SO101.limits)).all() and KINEMATICS.clearance_m(target) > 0.0099
        present, last = present + 0.2 * (target - present), target


@pytest.fixture(scope="module")
def emulator(tmp_path_factory, calibration):
    small = ["--env.observation_height=24", "--env.observation_width=32"]
    with launched(tmp_path_factory.mktemp("emulator"), f"--follower={calibration}", *small) as folder:
        yield folder


class Rig:
    def __init__(self, folder):
        self.folder, self.robots, self._seen = folder, [], 0

    def robot(self, *flags):
        given = [
            flag.replace("--robot.", "--") for flag in device_flags(self.folder, ("front", "wrist"), 48, 64)["robot"]
        ]
        self.robots.append(SO101Guarded(draccus.parse(SO101GuardedConfig, args=[*given, *flags])))
        return self.robots[-1]

    def connected(self, *flags):
        robot = self.robot(*flags)
        robot.connect()
        self.commands()
        return robot

    def commands(self):
        """Those since the last call."""
        time.sleep(0.1)
        log = read_log(self.folder / COMMANDS)
        fresh, self._seen = log[self._seen :], len(log)
        return fresh

    def assert_parked_gently_then_released(self):
        commands = self.commands()
        goals = np.array([c["goal"] for c in commands if c["written"] == "goal_position"])
        released = next(c for c in commands if not all(c["torque"]))
        assert np.abs(np.subtract(released["position"], RESTING))[:5].max() < 10 and not any(commands[-1]["torque"])
        assert np.abs(np.diff(goals, axis=0)).max() <= guarded.GENTLE_DEG_S / 30 + 2 * TICK


@pytest.fixture
def rig(emulator):
    ask(emulator, "pose_by_hand", pose=RESTING)
    made = Rig(emulator)
    made.commands()
    yield made
    ask(emulator, "restore")
    for robot in made.robots:
        robot.disconnect()
    robot = made.robot()
    robot.attach()
    robot.bus.disable_torque()
    robot.disconnect()


def action(pose):
    return dict(zip(SO101.feature_names, pose, strict=True))


def sweep(robot, steps=15):
    """A healthy control loop, which pans the arm. Returns the last request."""
    pose = robot.pose()
    for _ in range(steps):
        robot.get_observation()
        pose[0] -= 1.5
        robot.send_action(action(pose))
        time.sleep(1 / 30)
    return pose


@pytest.mark.arm
def test_it_takes_up_the_arm_where_it_lies_ramps_to_the_start_and_parks(rig):
    robot = rig.robot(f"--policy={REFERENCE}")
    robot.connect()
    commands = rig.commands()
    powered = next(c for c in commands if any(c["torque"]))
    assert np.allclose(powered["goal"], powered["position"], atol=0.5)
    goals = np.array([c["goal"] for c in commands])
    assert np.abs(np.diff(goals, axis=0)).max() <= guarded.GENTLE_DEG_S / 30 + 2 * TICK
    assert np.allclose(goals[-1], HOME, atol=2 * TICK) and robot.emulated
    sweep(robot)
    rig.commands()
    robot.disconnect()
    rig.assert_parked_gently_then_released()


@pytest.mark.arm
@pytest.mark.parametrize(("change", "named"), [(np.nan, "not finite"), (np.inf, "not finite"), (90, "jumped by 90")])
def test_a_wild_action_never_reaches_the_servos(rig, change, named):
    robot = rig.connected(f"--policy={REFERENCE}")
    pose = sweep(robot)
    rig.commands()
    with pytest.raises(GuardError, match=named):
        robot.send_action(action(pose + np.array([0, change, 0, 0, 0, 0])))
    with pytest.raises(GuardError, match=named):
        robot.send_action(action(pose))
    (held,) = rig.commands()
    assert np.allclose(held["goal"], held["position"], atol=6)
    robot.disconnect()
    rig.assert_parked_gently_then_released()


@pytest.mark.arm
def test_what_it_returns_is_what_was_sent_within_its_windows_and_above_the_table(rig):
    robot = rig.connected("--windows={shoulder_pan: [-15, 15]}", "--max_speed_deg_s=120")
    pose, sent = robot.pose(), []
    for _ in range(70):
        pose += np.array([-3, 3, 0, 0, 0, 0])
        robot.get_observation()
        sent.append(list(robot.send_action(action(pose)).values()))
        time.sleep(1 / 30)
    goals = np.array([c["goal"] for c in rig.commands()])
    assert np.allclose(goals, sent, atol=2 * TICK) and goals[:, 0].min() == pytest.approx(-15, abs=2 * TICK)
    assert 0.009 < min(map(KINEMATICS.clearance_m, goals)) < 0.015 and robot.counts["limited"] > 30


@pytest.mark.arm
def test_a_leader_that_is_far_away_is_approached_gently(rig):
    robot = rig.connected()
    far = robot.pose() + np.array([70, 0, 0, 0, 0, 0])
    sent = [robot.send_action(action(far))["shoulder_pan.pos"] for _ in range(10) if not time.sleep(1 / 30)]
    assert np.diff(sent).min() > 0 and np.diff(sent).max() <= guarded.GENTLE_DEG_S * 0.05 + 1e-6


@pytest.mark.arm
def test_an_action_from_a_stalled_policy_is_dropped_and_counted(rig):
    robot = rig.connected()
    pose = sweep(robot, 3)
    robot.get_observation()
    rig.commands()
    time.sleep(guarded.STALL_S)
    robot.send_action(action(pose + 10))
    robot.get_observation()
    (held,) = rig.commands()
    assert np.allclose(held["goal"], held["position"], atol=guarded.SAG_DEG) and robot.counts["late"] >= 1


@pytest.mark.arm
@pytest.mark.parametrize(("fault", "named"), [("freeze", "no fresh frame"), ("stick", "same picture")])
def test_a_stale_camera_holds_the_arm_still_and_then_ends_the_run(rig, monkeypatch, fault, named):
    monkeypatch.setattr(guarded, "CAMERA_PATIENCE_S", 1.0)
    robot = rig.connected()
    ask(rig.folder, fault)
    with pytest.raises(GuardError, match=named):
        sweep(robot, 40)
    *moving, held = rig.commands()
    robot.hold()
    assert len(moving) <= 20 and time.time() - held["time"] >= 1 and not rig.commands()
    assert np.allclose(held["goal"], robot.pose(), atol=guarded.SAG_DEG)
    robot.disconnect()
    rig.assert_parked_gently_then_released()


@pytest.mark.arm
def test_a_garbled_packet_is_read_again(rig):
    robot = rig.connected()
    before = robot.pose()
    ask(rig.folder, "garble")
    assert np.allclose(robot.pose(), before, atol=3)
    assert np.allclose(sweep(robot), robot.sent, atol=0.01)


@pytest.mark.arm
@pytest.mark.parametrize("fault", ["unplug", "jam"])
def test_a_lost_bus_leaves_the_arm_holding_and_the_next_run_parks_it_before_letting_go(rig, caplog, fault):
    robot = rig.connected()
    sweep(robot)
    ask(rig.folder, fault)
    rig.commands()
    with pytest.raises(GuardError, match="servos do not answer"):
        sweep(robot)
    robot.disconnect()
    assert not rig.commands() and "NOT parked" in caplog.text and not robot.is_connected
    ask(rig.folder, "restore")
    rig.robot().connect()
    released = next(c for c in rig.commands() if not all(c["torque"]))
    assert np.allclose(released["position"][:5], FOLDED[:5], atol=8)


@pytest.mark.arm
def test_what_does_not_fit_is_refused_before_any_command(rig, tmp_path):
    def refused(*flags):
        with pytest.raises(UserError) as error:
            rig.robot(f"--policy={REFERENCE}", *flags).connect()
        return str(error.value)

    cells = {"sign": "joints: {wrist_roll: {sign: -1}}", "old": "calibration: sha256:0123456789ab"}
    for name, text in cells.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    assert "another cell" in refused("--cell=another_desk")
    assert "wrist_roll would turn the wrong way" in refused(f"--cell={tmp_path}/sign.yaml", "--transfer=true")
    assert "another calibration than this arm's" in refused(f"--cell={tmp_path}/old.yaml", "--transfer=true")
    assert "No calibration file" in refused("--id=unknown")
    own = shutil.copyfile(rig.folder / "follower.json", tmp_path / "follower.json")
    edit_json(own, lambda joints: joints["elbow_flex"].update(range_min=890))
    assert "servos hold another calibration" in refused(f"--calibration_dir={tmp_path}")
    edit_json(own, lambda joints: joints["elbow_flex"].update(range_min=2400))
    assert "elbow_flex.pos reaches -30 to 30" in refused(f"--calibration_dir={tmp_path}")
    assert not rig.commands()


@pytest.mark.arm
def test_a_lifted_bottle_is_put_down_before_the_jaws_open(rig):
    robot = rig.connected()
    task = BottleLiftOptions(randomization="none").on_desk(read_cell(INFO, rig.folder / TRUE_CELL)).make(1)
    (lift,) = rollout(task, expert(task), [ask(rig.folder, "place_bottle")])
    for target in [*[lift.agent_pos[0]] * 20, *lift.action[:-45]]:
        robot.send_action(action(target))
        time.sleep(1 / 30)
    gripping = rig.commands()[-1]
    assert gripping["position"][5] - gripping["goal"][5] > 5 and KINEMATICS.clearance_m(robot.pose()) > 0.1
    robot.disconnect()
    opened = next(c for c in rig.commands() if c["goal"][5] > gripping["position"][5])
    assert KINEMATICS.clearance_m(np.array(opened["position"])) < 0.06
