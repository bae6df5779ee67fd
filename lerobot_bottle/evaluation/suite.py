"""A policy under each of several randomisations, with the expert on the same starts."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.evaluation import lineup, plots, report
from lerobot_bottle.evaluation.report import Player, Report
from lerobot_bottle.files import write_json
from lerobot_bottle.settings import find_yaml, number, read_yaml, section
from lerobot_bottle.sim.randomization import MAX_SCALE, PRESETS, Randomization
from lerobot_bottle.tasks.options import TaskInfo

FILE, CHART = "suite.json", "suite.png"
FORMAT_VERSION = 1
MAX_CONDITIONS = 1000


def read_conditions(choice: str, info: TaskInfo) -> dict[str, Any]:
    """Each condition's randomisation, by name, from a suite's YAML. All are checked before any is played."""
    path = find_yaml("suite", choice, "suites")
    given = read_yaml(path)
    try:
        conditions = _conditions(given, info)
        require_between("The number of conditions", len(conditions), 1, MAX_CONDITIONS)
        for settings in conditions.values():
            Randomization(info.ranges, settings)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return conditions


def _conditions(given: Any, info: TaskInfo) -> dict[str, Any]:
    given = section("key", given, ["families", "scale", "base", "conditions"])
    every = list(dict.fromkeys(r.family for r in info.ranges.values()))
    families = given.get("families") or []
    families = every if families == "all" else families if isinstance(families, list) else [families]
    scale, base = number("scale", given.get("scale", 1), 0, MAX_SCALE), given.get("base", "none")
    for family in families:
        require_choice("family", family, every)
    named = given.get("conditions") or {}
    if not isinstance(named, dict) or named.keys() & set(families):
        raise UserError("Under `conditions`, give lines of `name: randomisation`, with names that no family has.")
    for settings in named.values():
        if not isinstance(settings, dict):
            require_choice("preset", settings, PRESETS)
    return {**{family: {"base": base, "scale": {family: scale}} for family in families}, **named}


def run(player: Player, conditions: dict[str, Any], seeds: range, out: Path) -> Report:
    """The launched processes share the episodes."""
    results: Report = {name: {"randomization": settings} for name, settings in conditions.items()}
    players, places = {}, {}
    for index, (name, settings) in enumerate(conditions.items(), 1):
        env = replace(player.env, randomization=settings)
        for who, one in {"policy": replace(player, env=env), "expert": report.baseline("expert", env)}.items():
            label = f"{index}/{len(conditions)} {name}, {who}"
            players[label], places[label] = one, (name, who)
    with lineup.played(players, seeds, shared_in=out) as turns:
        for label, episodes in turns:
            name, who = places[label]
            results[name][who] = report.brief(report.summarize(players[label], episodes))
        suite = {
            "format_version": FORMAT_VERSION,
            "policy": player.identity,
            "env": {key: value for key, value in player.env.record().items() if key != "randomization"},
            "transfer": player.transfer,
            "seeds": report.describe_seeds(seeds[0], seeds[-1]),
            "conditions": results,
        }
        plots.suite_chart(suite, out / CHART)
        write_json(out / FILE, suite)
    return suite
