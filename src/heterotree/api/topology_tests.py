"""The topology tests in a record, a table and a summary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from heterotree.data.names import list_names, listing
from heterotree.formats.tables import format_table, join_taxa
from heterotree.runs.folder import Record
from heterotree.statistics.topology_tests import LEVEL, REPLICATES, TESTS

FILE = "topology_tests.tsv"
LABELS = ("input_tree", "fixed_gc", "beside")  # the keys that say how a tree came about

_TREES_SHOWN = 20


@dataclass(frozen=True)
class TreeTest:
    """One tree's tests. `kh`, `sh` and `au` are p-values; `bp` and `elw` sum to 1 over the trees.

    `same_as` is the number of an earlier tree that fits every site alike.
    """

    bp: float
    kh: float
    sh: float
    au: float
    elw: float
    rejected_by: list[str]
    same_as: int | None

    @property
    def rejected(self) -> bool:
        """By the AU test, at 5%."""
        return "au" in self.rejected_by


def megabytes(trees: int, replicates: int | None) -> float:
    """The tests hold a few matrices by tree and tree, and a few by replicate and tree."""
    return trees * (40 * trees + 20 * (replicates or REPLICATES)) / 1e6


def entry(tests: Record | None, names: Sequence[Any]) -> Record:
    """A row's tests for result.json, if it has any. `names` are those of all the rows."""
    if tests is None:
        return {}
    return {
        "tests": tests | {"same_as": None if tests["same_as"] is None else names[tests["same_as"]]}
    }


def summary(entries: Sequence[Record], replicates: int) -> Record:
    rejected = [each["number"] for each in entries if "au" in each["tests"]["rejected_by"]]
    return {"replicates": replicates, "level": LEVEL, "rejected": rejected}


def columns(row: Record) -> list[str]:
    return [*TESTS, "rejected_by", "same_as"] if "tests" in row else []


def cells(row: Record) -> list[object]:
    if (tests := row.get("tests")) is None:
        return []
    return [
        *(tests[name] for name in TESTS),
        ",".join(tests["rejected_by"]) or None,
        tests["same_as"],
    ]


def format_tests(entries: Sequence[Record]) -> Iterator[str]:
    best = max(each["log_likelihood"] for each in entries)
    labels = [key for key in LABELS if key in entries[0]]

    def row(each: Record) -> list[object]:
        value = each["log_likelihood"]
        origin = [join_taxa(each[k]) or None if k == "beside" else each[k] for k in labels]
        return [each["number"], f"{value:.4f}", f"{best - value:.4f}", *cells(each), *origin]

    header = ["tree", "log_likelihood", "below_best", *columns(entries[0]), *labels]
    return format_table(header, map(row, entries))


def findings(record: Record) -> list[str]:
    """The best trees with their tests, and the verdict in words."""
    entries = record["trees"]
    ranked = sorted(entries, key=lambda each: -each["log_likelihood"])
    titles = "".join(f"{name.upper():>7} " for name in TESTS)
    lines = [f"{'Tree':>6}  {'Log-likelihood':>16}  {'Below best':>11}{titles}".rstrip()]
    for each in ranked[:_TREES_SHOWN]:
        value, tests = each["log_likelihood"], each["tests"]
        marked = "".join(f"{tests[t]:7.3f}{' *'[t in tests['rejected_by']]}" for t in TESTS)
        lag = record["log_likelihood"] - value
        lines.append(
            f"{each['number']:6}  {value:16.4f}  {lag:11.4f}{marked} {_origin(each)}".rstrip()
        )
    if len(ranked) > _TREES_SHOWN:
        lines.append(f"and {len(ranked) - _TREES_SHOWN} more in result.json")
    lines.append(f"* p below {LEVEL}, or for BP and ELW outside the {1 - LEVEL:.0%} confidence set")
    return [*lines, *_verdict("trees", entries, "number")]


def rooting_findings(rootings: Sequence[Record]) -> list[str]:
    return _verdict("rootings", rootings, "branch") if "tests" in rootings[0] else []


def _verdict(things: str, rows: Sequence[Record], key: str) -> list[str]:
    out, kept = (
        [str(row[key]) for row in rows if ("au" in row["tests"]["rejected_by"]) == rejected]
        for rejected in (True, False)
    )
    if not out:
        none = "neither of the" if len(rows) == 2 else f"none of the {len(rows)}"
        return [f"The AU test rejects {none} {things} at {LEVEL:.0%}."]
    return [
        f"The AU test rejects {len(out)} of the {len(rows)} {things} at {LEVEL:.0%}: "
        f"{listing(out, 10)}.",
        f"Not rejected: {listing(kept, 10) or 'none'}.",
    ]


def _origin(each: Record) -> str:
    words = []
    if "input_tree" in each:
        words.append(f"input tree {each['input_tree']}")
    if "fixed_gc" in each:
        words.append(f"root G+C {each['fixed_gc']:g}")
    if "beside" in each:
        words += [f"beside {list_names(each['beside'], 2)}"] if each["beside"] else []
        words += ["as given"] if each["number"] == 1 else []
    if each["tests"]["same_as"] is not None:
        words.append(f"same as tree {each['tests']['same_as']}")
    return ", ".join(words)
