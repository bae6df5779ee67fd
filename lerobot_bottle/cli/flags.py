"""LeRobot-style flags through draccus, with short errors that list what is valid."""

from dataclasses import fields, is_dataclass
from typing import Any, get_type_hints

import draccus
from draccus.utils import DraccusException

from lerobot_bottle.errors import UserError, require_choice, user_cause
from lerobot_bottle.settings import allow_union_flags, split_flags
from lerobot_bottle.tasks import TaskOptions


def _flag_names(config: type, prefix: str = "--") -> list[str]:
    if config is TaskOptions:
        every = (name for task in TaskOptions.get_known_choices().values() for name in _flag_names(task, prefix))
        return [f"{prefix}type", *dict.fromkeys(every)]
    names, types = [], get_type_hints(config)
    for option in fields(config):
        kind: Any = types[option.name]
        names += _flag_names(kind, f"{prefix}{option.name}.") if is_dataclass(kind) else [prefix + option.name]  # type: ignore[arg-type]
    return names


def parse[Config](config: type[Config], args: list[str], prog: str) -> Config:
    allow_union_flags()
    if {"-h", "--help"} & set(args):
        return draccus.parse(config, args=["--help"], prog=prog)
    flags, valid = split_flags(args), [*_flag_names(config), "--config_path"]
    if default_env := getattr(config, "default_env", None):
        flags.setdefault("--env.type", default_env)
    passed_on = {n: v for n, v in flags.items() if n.startswith(getattr(config, "passes_on", ())) and n not in valid}
    for name in flags.keys() - passed_on.keys():
        require_choice("flag", name, valid)
    if "--env.type" in flags:
        require_choice("--env.type", flags["--env.type"], TaskOptions.get_known_choices())
    elif "--env.type" in valid and "--config_path" not in flags:
        raise UserError(f"Choose a task with --env.type. Valid: {', '.join(TaskOptions.get_known_choices())}.")
    try:
        parsed = draccus.parse(config, args=[f"{n}={v}" for n, v in flags.items() if n not in passed_on], prog=prog)
    except DraccusException as error:
        raise user_cause(error) or UserError(f"{error}. Valid: {', '.join(valid)}.") from None
    parsed.flags = flags
    return parsed
