"""Writes the table of the maker's figures that tests hold our SO-101 to.

    python scripts/measure_so101.py so101_new_calib.xml MESH_FOLDER

Both come from TheRobotStudio/SO-ARM100 (Apache-2.0), at commit fda892c.
"""

import json
import sys
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial import KDTree

TABLE = Path(__file__).parents[1] / "tests/so101_maker.json"
TIP_M = 0.010


def tip(model: mujoco.MjModel, data: mujoco.MjData, mesh_name: str, along: np.ndarray | None = None) -> np.ndarray:
    """A jaw's vertices in the world, or with `along`, the indices of those in its last centimetre."""
    mesh = model.mesh(mesh_name)
    geom = np.flatnonzero(model.geom_dataid == mesh.id)[0]
    local = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
    vertices = local @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
    return vertices if along is None else np.flatnonzero(vertices @ along > (vertices @ along).max() - TIP_M)


def main(mjcf: str, meshes: str) -> None:
    spec = mujoco.MjSpec.from_file(mjcf)
    spec.meshdir = str(Path(meshes).resolve())
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    outward = data.site("gripperframe").xmat.reshape(3, 3)[:, 0].copy()
    tips = {jaw: tip(model, data, jaw, outward) for jaw in ("wrist_roll_follower_so101_v1", "moving_jaw_so101_v1")}
    low, high = model.jnt_range.T
    poses = np.random.default_rng(0).uniform(low, high, (40, model.nq))
    poses[:, -1] = np.linspace(low[-1], high[-1], len(poses))
    poses[0], poses[-1] = low, high
    rows = []
    for pose in poses.round(5):
        data.qpos[:] = pose
        mujoco.mj_kinematics(model, data)
        fixed, moving = (tip(model, data, jaw)[vertices] for jaw, vertices in tips.items())
        tool_m, gap_m = data.site("gripperframe").xpos.round(6), KDTree(fixed).query(moving)[0].min().round(5)
        rows.append({"joint_rad": pose.tolist(), "tool_m": tool_m.tolist(), "jaw_gap_m": gap_m})
    table = {
        "source": "Computed by scripts/measure_so101.py from TheRobotStudio/SO-ARM100 (Apache-2.0)",
        "masses_kg": model.body_mass[1:].tolist(),
        "limits_rad": model.jnt_range.round(5).tolist(),
        "poses": rows,
    }
    TABLE.write_text(json.dumps(table).replace('{"joint_rad"', '\n{"joint_rad"') + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
