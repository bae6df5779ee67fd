"""The part of `act_lite` that knows its arms' kinematics, which a small network is slow to learn well enough."""

import torch
from torch import Tensor, nn

from lerobot_bottle.errors import UserError
from lerobot_bottle.robots.robot import Robot

POSE_SIZE = 9

_METRES_PER_RAD, _DAMPING, _UNIT_M = 0.2, 0.02, 0.04
_INVERSION_STEPS = 16


class ToolSpace(nn.Module):
    """Gives the network each tool's pose, and turns its moves in the tool's frame into offsets of the joints.

    What a wrist camera shows then maps to a move in the same way wherever the arm is. Each arm has its joints in
    radians, and then its gripper.
    """

    links: Tensor

    def __init__(self, arms: int, actions: int, robot: Robot | None) -> None:
        """Without the `robot`, it waits for a checkpoint's tensors."""
        super().__init__()
        self.register_buffer("links", torch.zeros(actions // arms, 4, 4))
        if robot is not None:
            from lerobot_bottle.sim.tool import chain_of

            if robot.arm is None or len(robot.joints) != actions or len(robot.arm.joints) * arms != actions:
                raise UserError(f"The {robot.name} is not {arms} like arms. Use --policy.tool_space_arms=0.")
            self.links.copy_(torch.from_numpy(chain_of(robot.arm).links))

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The tools' poses as inputs, and for each arm the matrix from a move to its joints' offsets."""
        joint_rad = state.unflatten(1, (-1, len(self.links)))[..., :-1, None]
        frame, frames = self.links[0, :3].expand(*joint_rad.shape[:2], 3, 4), []
        for cos, sin, link in zip(joint_rad.cos().unbind(2), joint_rad.sin().unbind(2), self.links[1:], strict=True):
            frames.append(frame)
            x, y, z, origin = frame.unbind(-1)
            frame = torch.stack([cos * x + sin * y, cos * y - sin * x, z, origin], dim=-1) @ link
        rotation, position = frame[..., :3], frame[..., 3]
        *_, axes, origins = torch.stack(frames, dim=2).unbind(-1)
        sweep = torch.linalg.cross(axes, position[:, :, None] - origins)
        transposed = torch.cat([sweep @ rotation, _METRES_PER_RAD * axes @ rotation], dim=-1)
        height = position[..., 2:]
        pose = [5 * position[..., :2], 15 * height - 1.5, 3 * (height / 0.03).tanh() - 2]
        pose += [rotation[..., 0], 3 * rotation[..., :2, 2]]
        return torch.cat(pose, dim=-1).flatten(1), _UNIT_M * transposed @ _damped_inverse(transposed.mT @ transposed)

    @staticmethod
    def offsets(output: Tensor, to_joints: Tensor, scale: Tensor) -> Tensor:
        """From the network's `output`, shaped (batch, chunk, actions). Only the grippers' are scaled as usual."""
        moves, scaled = (
            values.unflatten(2, (to_joints.shape[1], -1)).transpose(1, 2) for values in (output, output * scale)
        )
        return torch.cat([moves[..., :6] @ to_joints.mT, scaled[..., -1:]], dim=-1).transpose(1, 2).flatten(2)


def _damped_inverse(matrix: Tensor) -> Tensor:
    """By Newton and Schulz's iteration, since ONNX has no inverse."""
    identity = torch.eye(6, device=matrix.device)
    matrix = matrix + _DAMPING**2 * identity
    inverse = identity / (matrix * identity).sum(dim=(-2, -1), keepdim=True)
    for _ in range(_INVERSION_STEPS):
        inverse = inverse @ (2 * identity - matrix @ inverse)
    return inverse
