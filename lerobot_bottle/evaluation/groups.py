"""Finding the groups of episodes in which a policy is behind."""

from collections import Counter
from typing import Any

from lerobot_bottle.evaluation.report import SUCCESS, Report
from lerobot_bottle.evaluation.statistics import ALPHA, behind, holm


def weak_groups(report: Report, trained_on: dict[str, dict[str, int]] | None) -> list[dict[str, Any]]:
    """Those that succeed significantly less often than the rest of their axis, allowing for how many there are.

    `trained_on` counts the training episodes by axis and group, where that is known.
    """
    tested: list[dict[str, Any]] = []
    for axis, groups in report["groups"].items():
        for name, own in groups.items() if len(groups) > 1 else ():
            others = {key: report[key] - own[key] for key in own}
            tested.append({"axis": axis, "group": name, **own, "others": others})
    adjusted = holm([behind(t["successes"], t["episodes"], report["successes"], report["episodes"]) for t in tested])
    weak: list[dict[str, Any]] = [
        test | {"p_value": p_value} for test, p_value in zip(tested, adjusted, strict=True) if p_value < ALPHA
    ]
    for test in weak:
        outcomes = Counter(t["outcome"] for t in report["trials"] if t["groups"][test["axis"]] == test["group"])
        test["failures"] = {outcome: count for outcome, count in outcomes.most_common() if outcome != SUCCESS}
        counts = (trained_on or {}).get(test["axis"])
        test["training_episodes"] = counts and counts.get(test["group"], 0)
    return sorted(weak, key=lambda test: test["p_value"])


def describe(weak: dict[str, Any]) -> str:
    others, trained = weak["others"], weak["training_episodes"]
    return (
        f"{weak['axis']} {weak['group']} succeeds in {weak['successes']} of {weak['episodes']} "
        f"({weak['successes'] / weak['episodes']:.1%}), and the rest in {others['successes'] / others['episodes']:.1%} "
        f"(adjusted p = {weak['p_value']:.2g}). "
        f"Training episodes: {'not recorded' if trained is None else trained}. "
        f"Failures: {', '.join(f'{outcome} {count}' for outcome, count in weak['failures'].items())}."
    )
