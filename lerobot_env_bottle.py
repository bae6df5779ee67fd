"""The module that LeRobot's commands discover by its name. Importing it registers the plugin."""

import lerobot_bottle.plugin.register  # noqa: F401
