"""Numbered rules as they were shown, so that an id still means the same rule after the data has changed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lacim_core.errors import InputError
from lacim_core.readers.listing import File
from lacim_core.shortcuts.groups import counts
from lacim_core.shortcuts.rules import Proposal
from lacim_core.system.cache import place_code
from lacim_core.system.paths import rules_folder
from lacim_core.system.storage import check_format, read_json, write_json

FORMAT = 1
_AGREEING = 0.9  # of the files, for a rule that is found again to be the one that was shown


@dataclass
class Saved:
    """A rule is kept as each training file's context. It holds no name of a file."""

    path: Path
    keys: list[str]  # of today's training files
    rules: dict[str, dict[str, int]]  # by id, and then by key
    issued: dict[str, int]  # the last number that each kind of id has had

    @classmethod
    def of(cls, data: Path, files: Sequence[File]) -> "Saved":
        """The data's own, or else those of a set with mostly the same files, as when a folder was copied."""
        path, keys = rules_folder() / f"{place_code(data)}.json", [f"{file.code} {file.label}" for file in files]
        own = _read(path) if path.exists() else {"rules": {}, "issued": {}}
        saved = cls(path, keys, own["rules"], own["issued"])
        for other in () if path.exists() else sorted(rules_folder().glob("*.json"), key=_newest_first):
            with suppress(InputError):
                document = _read(other)
                if (found := cls(path, keys, document["rules"], document["issued"])).known():
                    return found
        return saved

    def known(self, kind: str = "") -> dict[str, Tensor]:
        """Each training row's context, or -1, by those rules that were found in mostly the same files as today's."""
        found, today = {}, set(self.keys)
        for id, contexts in self.rules.items():
            if id.startswith(kind) and 2 * len(today & contexts.keys()) >= len(today | contexts.keys()):
                found[id] = torch.tensor([contexts.get(key, -1) for key in self.keys])
        return found

    def identified(self, proposal: Proposal, kind: str) -> Proposal:
        """Under the id that it was shown with, or else under one that no rule of this data has had."""
        same = next((id for id, contexts in self.known(kind).items() if _agree(contexts, proposal.rule.k)), "")
        if not same:
            return self.issued_to(proposal, kind)
        self.keep(same, proposal.rule.k)
        return replace(proposal, id=same)

    def issued_to(self, proposal: Proposal, kind: str) -> Proposal:
        self.issued[kind] = self.issued.get(kind, 0) + 1
        id = f"{kind}{self.issued[kind]}"
        self.keep(id, proposal.rule.k)
        return replace(proposal, id=id)

    def keep(self, id: str, k: Tensor) -> None:
        contexts = self.rules.get(id, {}) | dict(zip(self.keys, k.tolist(), strict=True))
        if contexts != self.rules.get(id) or not self.path.exists():
            self.rules[id] = contexts
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_json(self.path, {"format": FORMAT, "issued": self.issued, "rules": self.rules})


def _agree(shown: Tensor, k: Tensor) -> bool:
    table = counts(k[shown >= 0], shown[shown >= 0], int(k.max()) + 1)
    return bool(min(table.amax(0).sum(), table.amax(1).sum()) >= _AGREEING * table.sum())


def _newest_first(path: Path) -> float:
    return -path.stat().st_mtime


def _read(path: Path) -> dict[str, Any]:
    check_format(document := read_json(path), FORMAT, path)
    if not isinstance(document.get("rules"), dict) or not isinstance(document.get("issued"), dict):
        raise InputError(f"{path} is damaged: delete it, and look at this data's rules again")
    return document
