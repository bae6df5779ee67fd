"""Writes the table of the makers' figures that tests hold our UR5, RG2, Nova 2 and Panda to.

    python scripts/measure_arms.py ur5.urdf rg2.urdf nova2_robot.urdf panda.urdf

They come from Universal_Robots_ROS2_Description (BSD-3, at 2221ec0), onrobot-ros2 (BSD-3, at 618a26c),
DOBOT_6Axis_ROS2_V4 (MIT, at a1eabef) and franka_ros (Apache-2.0, at c11f000).
"""

import json
import sys
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from measure_g1 import without_shapes

TABLE = Path(__file__).parents[1] / "tests/arm_makers.json"
# The link that poses are relative to, and those whose poses are kept.
FRAMES = {
    "ur5": ("base", ["tool0"]),
    "rg2": ("base_link", ["left_finger_tip_link", "right_finger_tip_link"]),
    "nova2": ("base_link", ["Link6"]),
    "panda": ("panda_link0", ["panda_hand_tcp"]),
}


def measure(urdf: str, base: str, ends: list[str]) -> dict[str, Any]:
    robot, model = without_shapes(urdf)
    data, moving = mujoco.MjData(model), [joint for joint in robot.findall("joint") if joint.get("type") != "fixed"]
    driven = [joint for joint in moving if joint.find("mimic") is None]
    bodies = [model.joint(joint.get("name")).bodyid[0] for joint in driven]
    joints = [
        {key: float(value) for key, value in joint.find("limit").attrib.items()} | {"link_kg": model.body_mass[body]}
        for joint, body in zip(driven, bodies, strict=True)
    ]
    low, high = ([figures[end] for figures in joints] for end in ("lower", "upper"))
    poses = []
    for pose in np.random.default_rng(0).uniform(low, high, (6, len(joints))).round(4):
        values = {joint.get("name"): value for joint, value in zip(driven, pose, strict=True)}
        for joint in moving:
            mimic = {"joint": joint.get("name")} if joint in driven else joint.find("mimic").attrib
            data.joint(joint.get("name")).qpos = values[mimic["joint"]] * float(mimic.get("multiplier", 1))
        mujoco.mj_kinematics(model, data)
        origin, axes = data.body(base).xpos, data.body(base).xmat.reshape(3, 3)
        figures = {
            "joint_rad": pose,
            "link_centres_m": (data.xipos[bodies] - origin) @ axes,
            "ends_m": [(data.body(end).xpos - origin) @ axes for end in ends],
            "end_rotation": axes.T @ data.body(ends[0]).xmat.reshape(3, 3),
        }
        poses.append({name: np.round(values, 6).tolist() for name, values in figures.items()})
    return {"joints": joints, "poses": poses}


if __name__ == "__main__":
    table = {name: measure(urdf, *frames) for (name, frames), urdf in zip(FRAMES.items(), sys.argv[1:], strict=True)}
    text = json.dumps({"source": "Computed by scripts/measure_arms.py, which names the makers' files", **table})
    TABLE.write_text(text.replace('{"joint_rad"', '\n{"joint_rad"') + "\n")
