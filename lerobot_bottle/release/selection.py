"""Choosing among a run's checkpoints and execution rules by validation rollouts, and freezing the winner."""

from pathlib import Path
from typing import Any

from lerobot_bottle.contract import stored
from lerobot_bottle.errors import UserError
from lerobot_bottle.evaluation import plots, report
from lerobot_bottle.files import atomic_folder, read_json, require_new, write_json
from lerobot_bottle.policies.player import rule_names, rule_settings, trained
from lerobot_bottle.release.bundle import SELECTION, SELECTION_CHART, SELECTION_VERSION, TRAINING, copy_policy
from lerobot_bottle.tasks.options import VALIDATION_SEEDS, TaskOptions


def usual_rules(checkpoint: Path, ensemble: bool) -> list[str]:
    """Prefixes of half a chunk and a whole one, and the policy's other rules. An ensemble renders every frame."""
    agreed = stored.read(checkpoint)
    if "prefix" not in rule_names(agreed):
        return []
    chunk = agreed["policy"]["chunk_size"]
    others = [name for name in rule_names(agreed) if name != "prefix" and (ensemble or name != "ensemble")]
    return [f"prefix:{max(1, chunk // 2)}", f"prefix:{chunk}", *others]


def select(
    checkpoints: list[Path],
    rules: list[str],
    env: TaskOptions,
    seeds: range,
    target: Path,
    fixed: frozenset[str] = frozenset(),
) -> dict[str, Any]:
    """Play each checkpoint by its own rule, and then the best by each of `rules`. Copy the winner to `target`.

    Among equals the later checkpoint wins, and its own rule.
    """
    if seeds[-1] not in VALIDATION_SEEDS:
        raise UserError(f"Choose on validation seeds alone, which end at {VALIDATION_SEEDS[-1]:,}. Lower --seed.")
    require_new(target)
    for rule in rules:
        rule_settings(stored.read(checkpoints[-1]), rule)
    played: dict[tuple[Path, str], dict[str, Any]] = {}

    def play(checkpoint: Path, rule: str) -> None:
        player = trained(checkpoint, env, fixed, rule)
        if all(player.identity != other["policy"] for other in played.values()):
            name = checkpoint.parent.name if checkpoint.name == "pretrained_model" else checkpoint.resolve().name
            score = report.score(player, seeds, f"{name} {rule}".strip())
            played[checkpoint, rule] = {"checkpoint": name, "policy": player.identity, **report.brief(score)}

    def ranked() -> list[tuple[Path, str]]:
        return sorted(played, key=lambda candidate: -played[candidate]["successes"])

    for checkpoint in reversed(checkpoints):
        play(checkpoint, "")
    curve = _with_held_out_loss({path: played[path, ""] for path in checkpoints if (path, "") in played})
    best, _ = ranked()[0]
    for rule in rules:
        play(best, rule)
    _, rule = winner = ranked()[0]
    selection = {
        "format_version": SELECTION_VERSION,
        "policy": played[winner]["policy"],
        "seeds": report.describe_seeds(seeds[0], seeds[-1]),
        "env": trained(best, env, fixed).env.record(),
        "ranking": [played[candidate] for candidate in ranked()],
    }
    with atomic_folder(target) as partial:
        copy_policy(best, partial, rule_settings(stored.read(best), rule))
        write_json(partial / SELECTION, selection)
        if len(curve) > 1:
            plots.loss_chart(curve, partial / SELECTION_CHART)
    return selection


def _with_held_out_loss(scores: dict[Path, dict[str, Any]]) -> list[dict[str, Any]]:
    """Add it to the scores that can have one, and return those. It is shown, and never chosen by."""
    from lerobot_bottle.policies.held_out import held_out_loss

    for path, score in scores.items():
        if (path / TRAINING).is_file() and (loss := held_out_loss(path, read_json(path / TRAINING))) is not None:
            score["held_out_loss"] = round(loss, 6)
    return [score for score in scores.values() if "held_out_loss" in score]
