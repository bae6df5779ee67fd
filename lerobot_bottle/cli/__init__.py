"""`lerobot-bottle`: what LeRobot's own commands lack. Each command loads its heavy imports only when it runs."""

import os
import sys

from lerobot_bottle.cli import filming, judging, making, real, sharing
from lerobot_bottle.cli.common import Command
from lerobot_bottle.cli.flags import parse
from lerobot_bottle.errors import require_choice, user_cause

COMMANDS: dict[str, type[Command]] = {
    "run": making.Run,
    "collect": making.Collect,
    "import": real.Import,
    "audit": making.Audit,
    "evaluate": judging.Evaluate,
    "select": judging.Select,
    "suite": judging.Suite,
    "compare": judging.Compare,
    "view": judging.View,
    "export": sharing.Export,
    "publish": sharing.Publish,
    "check": real.Check,
    "film": filming.Film,
    "emulate": real.Emulate,
    "list": sharing.List,
}


def _usage() -> str:
    lines = [f"  {name:<9} {command.__doc__}" for name, command in COMMANDS.items()]
    return "\n".join(["usage: lerobot-bottle COMMAND [--help] [--flag=value ...]", "", *lines])


def main(argv: list[str] | None = None) -> None:
    name, *args = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print(_usage())
        return
    # Torch's threads would otherwise spin for milliseconds on every operation, whenever another program has a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    try:
        require_choice("command", name, COMMANDS)
        parse(COMMANDS[name], args, f"lerobot-bottle {name}").execute()
    except KeyboardInterrupt:
        print("\nInterrupted. Finished work is kept, and the same command carries on from it.", file=sys.stderr)
        sys.exit(130)
    except OSError as error:
        sys.exit(f"error: {error}. Finished work is kept: put this right, and run the same command again.")
    except Exception as error:
        if cause := user_cause(error):
            sys.exit(f"error: {cause}")
        raise
