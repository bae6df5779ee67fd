"""Writes the table of the maker's figures that tests hold our G1 to.

    python scripts/measure_g1.py g1_29dof_rev_1_0_with_inspire_hand_DFQ.urdf

It comes from unitreerobotics/unitree_ros (BSD-3), at commit d6f13aa.
"""

import json
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

TABLE = Path(__file__).parents[1] / "tests/g1_maker.json"
PREFIXES = ("right_shoulder", "right_elbow", "right_wrist", "R_")


def our_name(joint: str) -> str:
    return joint.removesuffix("_joint").removeprefix("right_").removeprefix("R_").replace("_proximal", "")


def without_shapes(urdf: str) -> tuple[Any, mujoco.MjModel]:
    """The file's root element, and its model with every link and no mesh."""
    robot: Any = ElementTree.parse(urdf).getroot()
    for link in robot.findall("link"):
        for shape in [*link.findall("visual"), *link.findall("collision")]:
            link.remove(shape)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"))
    spec.compiler.fusestatic = False
    return robot, spec.compile()


def main(urdf: str) -> None:
    robot, model = without_shapes(urdf)
    data, joints = mujoco.MjData(model), {}
    theirs = [j for j in robot.findall("joint") if j.get("name").startswith(PREFIXES) and j.get("type") == "revolute"]
    for joint in theirs:
        figures: dict[str, Any] = {key: float(value) for key, value in joint.find("limit").attrib.items()}
        figures["carried_kg"] = round(float(model.body_subtreemass[model.joint(joint.get("name")).bodyid[0]]), 6)
        if (mimic := joint.find("mimic")) is not None:
            figures["follows"] = [our_name(mimic.get("joint")), float(mimic.get("multiplier"))]
        joints[our_name(joint.get("name"))] = figures
    low, high = ([figures[end] for figures in joints.values()] for end in ("lower", "upper"))
    poses = []
    for pose in np.random.default_rng(0).uniform(low, high, (12, len(joints))).round(4):
        for joint, angle in zip(theirs, pose, strict=True):
            data.joint(joint.get("name")).qpos = angle
        mujoco.mj_forward(model, data)
        torso = data.body("torso_link").xpos
        centres = [data.subtree_com[model.joint(joint.get("name")).bodyid[0]] - torso for joint in theirs]
        poses.append({"joint_rad": pose.tolist(), "carried_centre_m": np.round(centres, 5).tolist()})
    table = {"source": "Computed by scripts/measure_g1.py from unitree_ros (BSD-3)", "joints": joints, "poses": poses}
    TABLE.write_text(json.dumps(table).replace('{"joint_rad"', '\n{"joint_rad"') + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
