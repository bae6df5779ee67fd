"""A description per robot: MJCF, joint names, units and servo model."""
