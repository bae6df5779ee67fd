from collections.abc import Collection
from dataclasses import dataclass, field
from importlib import import_module

import draccus
from draccus.utils import DraccusException
from lerobot.robots.so_follower.config_so_follower import SOFollowerRobotConfig

from lerobot_bottle.errors import UserError, require_between, require_choice, user_cause
from lerobot_bottle.robots.so101 import SO101

GUARDED = "so101_guarded"


@SOFollowerRobotConfig.register_subclass(GUARDED)
@dataclass
class SO101GuardedConfig(SOFollowerRobotConfig):
    """LeRobot's `so101_follower`, with its flags and calibration files, behind a guard."""

    # The desk's file from `lerobot-bottle check`. By default, the one that the policy was trained with.
    cell: str = ""
    # Run a policy that was trained for another cell than that file's.
    transfer: bool = False
    # The policy whose contract must hold. `lerobot-rollout` sets it to --policy.path.
    policy: str = ""
    # The policy's name for each camera that is called otherwise here. `lerobot-rollout` sets it to --rename_map.
    rename_map: dict[str, str] = field(default_factory=dict)
    max_speed_deg_s: float = 180.0
    # How far a target may lie from where its joint is.
    max_step_deg: float = 20.0
    # No link is sent lower than this above the table.
    floor_m: float = 0.01
    # Narrower limits than the arm's own, as {joint: [low, high]} in its readings.
    windows: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.use_degrees:
            raise UserError("The guard works in degrees, not in percent_of_range. Leave out --robot.use_degrees.")
        if self.max_relative_target is not None:
            raise UserError(
                "The guard limits the step itself. Use --robot.max_step_deg for --robot.max_relative_target."
            )
        require_between("--robot.max_speed_deg_s", self.max_speed_deg_s, 10, 250)
        require_between("--robot.max_step_deg", self.max_step_deg, 5, 40)
        require_between("--robot.floor_m", self.floor_m, -0.05, 0.3)
        for joint, (low, high) in self.windows.items():
            require_choice("joint in --robot.windows", joint, SO101.joints)
            require_between(f"The high end of {joint}'s window", high, low, 360)


def parse_flags(flags: dict[str, str], valid: Collection[str]) -> SO101GuardedConfig:
    """The --robot.* flags of one of our own commands."""
    for camera in ("lerobot.cameras.opencv", "lerobot.cameras.realsense", f"{__package__}.emulator.config_camera"):
        import_module(camera)  # Each registers its type.
    given = {name.removeprefix("--robot."): value for name, value in flags.items()}
    require_choice("--robot.type", given.pop("type", GUARDED), (GUARDED, "so101_follower", "so100_follower"))
    for name in given:
        require_choice("--robot flag", name, valid)
    try:
        return draccus.parse(SO101GuardedConfig, args=[f"--{name}={value}" for name, value in given.items()])
    except (DraccusException, ValueError) as error:
        fix = "Give --robot.port, --robot.id and --robot.cameras as for `lerobot-record`."
        raise user_cause(error) or UserError(f"{error.__cause__ or error}. {fix}") from None
