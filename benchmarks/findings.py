"""How often the learned confounder says "found", over 20 draws of each kind of digits: `python -m benchmarks.findings`.

Only the last kind has a shortcut. The others may be found at most twice.
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from lacim_core.config.recipe import Recipe
from lacim_core.data.samples import Samples
from lacim_core.models.plan import Plan
from lacim_core.shortcuts.finding import find

DRAWS = 20


def digits(seed: int, **options: str) -> Samples:
    return Plan.of(Recipe("digits", "erm", seed, {"agreement": "0.5,0.5"} | options)).dataset().train


def second_changed(train: Samples, change: Callable[[Tensor], Tensor]) -> Samples:
    return replace(train, x=torch.where(train.environment.view(-1, 1, 1, 1) == 1, change(train.x).clamp(0, 1), train.x))


def other_shares(train: Samples) -> Samples:
    return train[(train.environment == 0) | (train.y == 0) | (torch.rand(len(train)) < 0.3)]


def sparse(train: Samples) -> Samples:
    rows = train[torch.randperm(len(train))[:400]]
    return replace(rows, y=torch.arange(400) // 2, environment=torch.arange(400) % 2)


KINDS: dict[str, Callable[[int], Samples]] = {
    "One environment dimmer": lambda seed: second_changed(digits(seed), lambda x: 0.4 * x),
    "One environment grainier": lambda seed: second_changed(digits(seed), lambda x: x + 0.3 * torch.randn_like(x)),
    "One with 25% label noise": lambda seed: digits(seed, label_noise="0,0.25"),
    "One with other class shares": lambda seed: other_shares(digits(seed)),
    "200 classes of 2 pictures": lambda seed: sparse(digits(seed)),
    "A colour shortcut, 1.0/0.98": lambda seed: digits(seed, agreement="1,0.98"),
}


def main(draws: int = DRAWS) -> None:
    statuses = "found", "suspected", "none", "untestable"
    print(f"| Data | {' | '.join(map(str.capitalize, statuses))} | Acted on |")
    for kind, draw in KINDS.items():
        counts: Counter[str] = Counter()
        for seed in range(draws):
            torch.manual_seed(seed)
            train = draw(seed)
            found = find(train, torch.Generator().manual_seed(seed))
            counts.update([found.status, "acted" if found.used else ""])
            print(kind, seed, found.to_json(), file=sys.stderr, flush=True)
        print(f"| {kind} | {' | '.join(str(counts[name]) for name in (*statuses, 'acted'))} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
