"""What makes two runs the same: the command, the inputs' contents, the options and the seed."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from heterotree.errors import InputError
from heterotree.runs.folder import Record

MAX_SEED = 2**63 - 1


@dataclass(frozen=True)
class Input:
    """The checksum of one input, and its file if it came from one."""

    sha256: str
    path: Path | None = None

    @classmethod
    def of_file(cls, path: Path) -> "Input":
        with path.open("rb") as handle:
            return cls(hashlib.file_digest(handle, "sha256").hexdigest(), path)

    @classmethod
    def of_text(cls, text: str) -> "Input":
        return cls(hashlib.sha256(text.encode()).hexdigest())

    def record(self) -> Record:
        return {"path": os.path.abspath(self.path) if self.path else None, "sha256": self.sha256}


def choose_seed() -> int:
    # Nine digits at most: short enough to type, and exact in every JSON reader.
    return int.from_bytes(os.urandom(8)) % 10**9


def check_seed(seed: int) -> int:
    if not 0 <= seed <= MAX_SEED or seed != int(seed):
        raise InputError(f"--seed is {seed}, but must be a whole number from 0 to {MAX_SEED}.")
    return int(seed)


def differences(old: Record, new: Record, ignored: Collection[str] = ()) -> list[str]:
    """How the run described by `old` differs from `new`, in words. A seed of None fits any."""
    if old["format_version"] != new["format_version"]:
        return [f"heterotree {old.get('version')} wrote it, in a format that this version lacks"]
    if old["command"] != new["command"]:
        return [f"it is a run of '{old['command']}'"]
    found = [
        f"the {role} input has changed"
        for role in {**old["inputs"], **new["inputs"]}
        if old["inputs"].get(role, {}).get("sha256") != new["inputs"].get(role, {}).get("sha256")
        and role not in ignored
    ]
    options = [
        (name.replace("_", "-"), was, now)
        for name in {**old["options"], **new["options"]}
        if (was := old["options"].get(name)) != (now := new["options"].get(name))
        and name not in ignored
    ]
    # A table, such as the replicates of each kind of support, follows from other options.
    typed = [each for each in options if not any(isinstance(value, dict) for value in each)]
    found += [f"--{name} was {_brief(a)} and is now {_brief(b)}" for name, a, b in typed or options]
    if new["seed"] not in (None, old["seed"]):
        found.append(f"--seed was {old['seed']} and is now {new['seed']}")
    return found


def _brief(value: object) -> str:
    if value is None or isinstance(value, bool):
        return "set" if value else "unset"
    if isinstance(value, dict):
        value = [f"{item} for {key}" for key, item in value.items()]
    text = (",".join(map(str, value)) if isinstance(value, list) else str(value)) or "unset"
    return text if len(text) <= 60 else text[:57] + "..."
