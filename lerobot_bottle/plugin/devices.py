"""Fills in and checks the flags of LeRobot's commands that drive a robot."""

from typing import Any

import draccus
from lerobot.configs import parser

from lerobot_bottle import contract
from lerobot_bottle.contract import Contract, stored
from lerobot_bottle.errors import UserError
from lerobot_bottle.hardware.config_guarded import GUARDED
from lerobot_bottle.hardware.emulator.config_camera import EMULATED
from lerobot_bottle.plugin import guards
from lerobot_bottle.plugin.defaults import Flags, fill, has_our_env
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import read_calibration
from lerobot_bottle.runtime import execution_rule
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.cell import cell_in


def involves_us(flags: Flags) -> bool:
    robot = flags.get("robot") or {}
    cameras = robot.get("cameras") if isinstance(robot.get("cameras"), dict) else {}
    emulated = any(isinstance(camera, dict) and camera.get("type") == EMULATED for camera in (cameras or {}).values())
    return robot.get("type") == GUARDED or emulated or has_our_env(robot)


def fill_recording(flags: Flags) -> None:
    """LeRobot uploads a recording unless told not to."""
    if flags.get("dataset"):
        fill(flags, {"dataset": {"push_to_hub": False}})
        if has_our_env(flags["robot"]):
            info = TaskOptions.get_choice_class(flags["robot"]["env"]["type"]).info
            fill(flags, {"dataset": {"reset_time_s": 0, "fps": info.fps}})
            if not flags.get("task"):
                fill(flags, {"dataset": {"single_task": info.instruction}})


def fill_rollout(flags: Flags, agreed: Contract | None) -> None:
    robot = flags.get("robot") or {}
    if agreed and has_our_env(robot):
        fill(flags, {"robot": {"env": contract.env_options(agreed)}})
    if robot.get("type") == GUARDED:
        # LeRobot's way back would open the jaws in mid-air. The guard puts the bottle down.
        fill(flags, {"return_to_initial_position": False})
        robot["policy"] = str(parser.get_path_arg("policy")) if agreed else ""
        robot["rename_map"] = flags.get("rename_map") or {}
    if (flags.get("strategy") or {}).get("type") == "trials":
        if not (agreed and robot.get("type") == GUARDED):
            raise UserError(f"Trials need --robot.type={GUARDED}, and a policy that has a contract.")
        task = TaskOptions.get_known_choices().get((agreed["fingerprint"] or {}).get("task"))
        fill(flags, {"duration": task.info.seconds if task else 20})


def check_rollout(agreed: Contract, config: Any) -> None:
    from lerobot.robots import make_robot_from_config

    from lerobot_bottle.hardware import agreement

    stored.check_overrides(agreed, draccus.encode(config.policy))
    if hasattr(config.robot, "env"):  # LeRobot itself holds --fps to a simulated robot's.
        guards.check_env(agreed, config.robot.env, config.rename_map)
        return
    robot = make_robot_from_config(config.robot)
    agreement.check_driver(agreed, robot, config.fps, config.rename_map)
    if config.robot.type != GUARDED and robot.name == SO101.lerobot_type and robot.calibration:
        agreement.check_calibration(agreed, cell_in(agreed), read_calibration(robot.calibration_fpath))
    if config.strategy.type == "trials":
        from lerobot_bottle.plugin.trials import results_folder

        if config.duration <= 0:
            raise UserError("A trial needs an end. Give --duration in seconds, or leave it out.")
        if execution_rule(draccus.encode(config.policy)) != agreed["policy"]["execution"]:
            raise UserError("Trials are of the policy as it is stored. Fix another rule with `lerobot-bottle select`.")
        config.strategy.output_dir = results_folder(config.robot.policy, config.strategy.output_dir)
