"""Every clade that an analysis found, with the evidence on it and the rule's verdict."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.data.splits import inner_splits
from heterotree.runs.folder import Record
from heterotree.statistics import composition
from heterotree.statistics.branch_support import percent
from heterotree.statistics.node_splits import split_members
from heterotree.workflows.audit import rule
from heterotree.workflows.audit.conflicts import conflicting
from heterotree.workflows.audit.labels import Naming
from heterotree.workflows.audit.outcome import Outcome, Results
from heterotree.workflows.audit.plan import SERIES, Analysis, Method, Subject

ORDER = ("sensitive", "unresolved", "robust")
_NEEDED = ("homogeneous", "nonhomogeneous", "pmsf")
_ALIKE = 2 / 3  # grouped taxa share a composition if they differ this much less than the rival's
_RIVAL = 0.1  # a split that is in no tree needs this support in some analysis to be a rival
_TREND = 20.0  # points of support


def standing_of(
    name: str, role: rule.Role, method: Method, ran: bool, checks: Record | None
) -> rule.Standing:
    # A statistic that never varies has no z, and nothing to fail.
    taxa, sites = (checks[key]["z"] or 0.0 if checks else None for key in ("chi2", "div"))
    bold = method in ("rell", "posterior")
    return rule.Standing(name, role, ran, taxa, sites, bold, needed=name in _NEEDED)


def _standing(analysis: Analysis, outcome: Outcome | None) -> rule.Standing:
    ran, checks = (False, None) if outcome is None else (not outcome.caveat, outcome.checks)
    return standing_of(analysis.name, analysis.role, analysis.method, ran, checks)


def series_steps(analyses: Sequence[Analysis]) -> dict[str, list[str]]:
    """The analyses at each step from amino acids to Dayhoff-6, or nothing if none is random."""
    random = {
        title: [each.name for each in analyses if each.name.startswith(f"{step}-")]
        for step, title in SERIES.items()
    }
    if not any(random.values()):
        return {}
    return {"amino acids": ["homogeneous"], **random, "Dayhoff-6": ["dayhoff6"]}


class Evidence:
    """`asked` are splits to judge even if no analysis found them."""

    def __init__(
        self,
        subject: Subject,
        analyses: Sequence[Analysis],
        results: Results,
        naming: Naming,
        asked: Collection[int] = (),
    ) -> None:
        self._subject, self._analyses, self._naming = subject, analyses, naming
        self.standings = [_standing(each, results.done.get(each.name)) for each in analyses]
        self._done = {a.name: results.done[a.name] for a in analyses if a.name in results.done}
        check = results.done.get("check")
        self._uneven = check is None or check.more["record"]["verdict"]["heterogeneous"]
        series = {each.name for each in analyses if each.role == "series"}
        own = (_found_by(outcome) for name, outcome in self._done.items() if name not in series)
        self.found = sorted(set[int]().union(*own))
        judged = sorted({*self.found, *asked})
        common = (s for o in self._done.values() for s, v in o.support.items() if v >= _RIVAL)
        possible = sorted({*self.found, *common})  # rivals: asking must not change a verdict
        self._splits = every = possible + sorted(set(asked).difference(possible))
        self._place = {split: place for place, split in enumerate(every)}
        self._support = np.array([_column(outcome, every) for outcome in self._done.values()])
        rivals = conflicting(judged, possible, subject.alignment.num_taxa)
        self._rivals = dict(zip(judged, rivals, strict=True))
        self._judged = {split: self._judge(split) for split in judged}

    def votes(self, split: int) -> dict[str, rule.Vote]:
        place = self._place[split]
        conflicts = np.nan_to_num(self._support[:, self._rivals[split]]).max(1, initial=0.0)
        rows = zip(self._done, self._support[:, place].tolist(), conflicts.tolist(), strict=True)
        return {name: rule.Vote(own, other) for name, own, other in rows if not np.isnan(own)}

    def verdict(self, split: int) -> rule.Verdict:
        return self._judged[split].verdict if split in self._judged else "unresolved"

    def entry(self, split: int, side: int | None = None) -> Record:
        """For result.json. `side` says which side of the split is the clade."""
        naming, judged, votes = self._naming, self._judged[split], self.votes(split)
        side = naming.side(split) if side is None else side
        others = [self._splits[place] for place in self._rivals[split]]
        rival = self._rival(split, judged, others)
        fitting = {each.name for each in self.standings if each.fits}
        return {
            "taxa": naming.taxa(side),
            "label": naming.label(side),
            "verdict": judged.verdict,
            "cause": judged.cause,
            "support": self._by_analysis({name: vote.support for name, vote in votes.items()}),
            "conflict": self._by_analysis({name: vote.conflict for name, vote in votes.items()}),
            "rival": None if rival is None else self._describe_rival(rival, side),
            "for": list(judged.backers),
            "against": list(judged.opponents),
            "doubted_by": list(judged.doubters),
            "fitting": [name for name in judged.backers + judged.opponents if name in fitting],
            "preferred": judged.preferred,
            "contradicted": any(self.verdict(other) == "robust" for other in others),
            "composition": None if rival is None else self._composition(split, rival),
            "series": self._series(votes),
        }

    def _judge(self, split: int) -> rule.Judgement:
        return rule.judge(self.votes(split), self.standings)

    def _by_analysis(self, values: Mapping[str, float]) -> dict[str, float | None]:
        return {analysis.name: values.get(analysis.name) for analysis in self._analyses}

    def _rival(self, split: int, judged: rule.Judgement, others: Sequence[int]) -> int | None:
        """The conflicting clade that its opponents back most, and of those the most like it."""
        names = judged.opponents or judged.doubters
        names = names or tuple(s.name for s in self.standings if s.role != "series")
        rows = [row for row, name in enumerate(self._done) if name in names]
        backing = np.nansum(self._support[rows][:, [self._place[o] for o in others]], axis=0)
        if not backing.any():
            return None
        taxa = len(self._naming.names)

        def unlikeness(other: int) -> int:
            moved = (split ^ other).bit_count()
            return min(moved, taxa - moved)

        near = [o for o, b in zip(others, backing, strict=True) if b >= 0.9 * backing.max()]
        return min(near, key=lambda o: (unlikeness(o), self._naming.side(o).bit_count(), o))

    def _describe_rival(self, split: int, clade: int) -> Record:
        side, column = self._naming.side(split), self._support[:, self._place[split]].tolist()
        scored = {name: v for name, v in zip(self._done, column, strict=True) if not np.isnan(v)}
        return {
            "taxa": self._naming.taxa(side),
            "label": self._naming.label(side),
            "support": self._by_analysis(scored),
            "joins": self._naming.label(side & clade),
            "with": self._naming.label(side & ~clade),
            "instead_of": self._naming.label(clade & ~side),
        }

    @cached_property
    def _counts(self) -> Ints:
        return composition.state_counts(self._subject.alignment)[0]

    def _composition(self, split: int, rival: int) -> Record:
        """The two splits cut the taxa into four sets, and pair those in different ways.

        `within` is the mean shift between the sets that the clade pairs, and `across` the rival's.
        """
        rest = self._naming.everything & ~(split | rival)
        sets = [split & rival, split & ~rival, rival & ~split, rest]
        members = split_members(sets, len(self._counts))[:, : len(self._counts)]
        a, b, c, d = composition.frequencies(members @ self._counts)
        within = float(np.abs(a - b).sum() + np.abs(c - d).sum()) / 4
        across = float(np.abs(a - c).sum() + np.abs(b - d).sum()) / 4
        shared = bool(self._uneven and within < _ALIKE * across)
        return {"shared": shared, "within": within, "across": across}

    def _series(self, votes: Mapping[str, rule.Vote]) -> Record | None:
        steps = series_steps(self._analyses).values()
        scored = [[votes[name] for name in step if name in votes] for step in steps]
        if not scored or not all(scored):
            return None
        support = [round(float(np.mean([vote.support for vote in step])), 1) for step in scored]
        conflict = [float(np.mean([vote.conflict for vote in step])) for step in scored]
        return {"support": support, "trend": trend(support, conflict)}


def trend(support: Sequence[float], conflict: Sequence[float]) -> str:
    """Along the series, by the fitted line. Support only `falls` if a rival takes it over."""
    steps = np.arange(len(support)) / (len(support) - 1)
    change = np.polyfit(steps, support, 1)[0]
    if abs(change) < _TREND:
        return "level"
    if change > 0:
        return "rises"
    return "falls" if conflict[-1] > max(support[-1], 50.0) else "fades"


def _found_by(outcome: Outcome) -> set[int]:
    """The branches of its tree, less those of no length, and any clade of most replicates."""
    drawn = inner_splits(outcome.tree)
    return {s for s, value in outcome.support.items() if value > (0.0 if s in drawn else 0.5)}


def _column(outcome: Outcome, splits: Sequence[int]) -> list[float]:
    missing = np.nan if outcome.partial else 0.0
    return [percent(outcome.support[s]) if s in outcome.support else missing for s in splits]
