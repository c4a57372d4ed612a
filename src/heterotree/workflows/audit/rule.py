"""The verdict on one clade, from the support that each analysis gives it. See docs/audit.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Role = Literal["baseline", "model", "recoded", "distance", "series"]
Verdict = Literal["sensitive", "unresolved", "robust"]

STRONG, FIRM, HOLDS = 95.0, 80.0, 70.0  # percent
FAILS = 3.0  # the z at which a model fails a test of fit

ALL_STATES = ("baseline", "model")


@dataclass(frozen=True)
class Standing:
    """What is known of an analysis apart from any clade.

    `taxa_z` and `sites_z` say how far its model misses the variation among taxa and among sites.
    One that is `bold` gives high support easily, and one that is `needed` must have run for any
    clade to be robust.
    """

    name: str
    role: Role
    ran: bool = True
    taxa_z: float | None = None
    sites_z: float | None = None
    bold: bool = False
    needed: bool = False

    @property
    def misfit(self) -> float | None:
        """The higher z, or None if the fit was not tested."""
        return max((z for z in (self.taxa_z, self.sites_z) if z is not None), default=None)

    @property
    def fits(self) -> bool:
        return self.misfit is not None and self.misfit < FAILS


@dataclass(frozen=True)
class Vote:
    """An analysis's support for the clade, and for the best clade that conflicts with it."""

    support: float
    conflict: float


@dataclass(frozen=True)
class Judgement:
    """`backers` and `opponents` are the counted analyses on each side, the most decided first."""

    verdict: Verdict
    cause: Literal["conflict", "agreement", "missing", "doubt", "weak"]
    backers: tuple[str, ...]
    opponents: tuple[str, ...]
    preferred: Literal["clade", "rival"] | None = None
    doubters: tuple[str, ...] = ()


def counted(standings: Sequence[Standing]) -> list[Standing]:
    """Those that may make a clade sensitive.

    Recoding loses information, so it counts only if the homogeneous model fails. LogDet ignores
    rates and so joins long branches: it never counts.
    """
    tested = [each for each in standings if each.ran and each.role != "series"]
    roles = [*ALL_STATES]
    if not any(each.fits for each in tested if each.role == "baseline"):
        roles.append("recoded")
    return [each for each in tested if each.role in roles]


def _doubters(votes: Mapping[str, Vote], standings: Sequence[Standing]) -> tuple[str, ...]:
    """Those that keep a clade from being robust, whether or not they count.

    LogDet is heard only if nothing else allows for the differences among the taxa.
    """
    bars = {"recoded": STRONG}
    tested = (each.taxa_z for each in standings if each.ran and each.role != "series")
    if not any(z is not None and z < FAILS for z in tested):
        bars["distance"] = HOLDS
    heard = (each for each in standings if each.role in bars and each.name in votes)
    return tuple(each.name for each in heard if votes[each.name].conflict >= bars[each.role])


def judge(votes: Mapping[str, Vote], standings: Sequence[Standing]) -> Judgement:
    """`votes` lacks the analyses that did not score the clade."""
    voters = [each for each in counted(standings) if each.name in votes]
    backers = [each for each in voters if _backs(each, votes[each.name])]
    opponents = [each for each in voters if _opposes(each, votes[each.name])]
    backing = {each.name: votes[each.name].support for each in backers}
    opposing = {each.name: votes[each.name].conflict for each in opponents}
    sides = _ranked(backing), _ranked(opposing)
    if backers and opponents and max(*backing.values(), *opposing.values()) >= FIRM:
        return Judgement("sensitive", "conflict", *sides, _preferred(backers, opponents, voters))

    full = [each for each in voters if each.role in ALL_STATES]
    trusted = [each for each in full if not each.bold and (each.fits or each.role != "baseline")]
    strong = any(votes[each.name].support >= STRONG for each in trusted or full)
    if not strong or any(votes[each.name].support < HOLDS for each in full):
        return Judgement("unresolved", "weak", *sides)
    if doubters := _doubters(votes, standings):
        return Judgement("unresolved", "doubt", *sides, doubters=doubters)
    if any(each.needed and not each.ran for each in standings):
        return Judgement("unresolved", "missing", *sides)
    return Judgement("robust", "agreement", *sides)


def _ranked(values: Mapping[str, float]) -> tuple[str, ...]:
    return tuple(sorted(values, key=lambda name: -values[name]))


def _backs(analysis: Standing, vote: Vote) -> bool:
    bar = _bar(analysis)
    return vote.support > 50 if bar is None else vote.support >= bar


def _opposes(analysis: Standing, vote: Vote) -> bool:
    bar = _bar(analysis)
    return vote.support < 50 and vote.conflict > 0 if bar is None else vote.conflict >= bar


def _bar(analysis: Standing) -> float | None:
    """The support that it needs to take a side. With None, the majority of replicates decides.

    A model of all the states that drops a clade has lost no information, unlike a recoding.
    """
    return STRONG if analysis.bold else None if analysis.role in ALL_STATES else HOLDS


def _preferred(
    backers: Sequence[Standing], opponents: Sequence[Standing], voters: Sequence[Standing]
) -> Literal["clade", "rival"] | None:
    """The side that alone has a model that fits: one of all the states, or else a recoded one.

    If none fits, the side whose model of all the states misses by least, unless a model that
    takes neither side comes closer still.
    """
    for roles in (ALL_STATES, ("recoded",)):
        ours, theirs = (
            any(each.fits for each in side if each.role in roles) for side in (backers, opponents)
        )
        if ours or theirs:
            return None if ours and theirs else "clade" if ours else "rival"
    own, other, every = (
        [each.misfit for each in side if each.role in ALL_STATES and each.misfit is not None]
        for side in (backers, opponents, voters)
    )
    if not (own and other) or min(own) == min(other) or min(every) < min(*own, *other):
        return None
    return "clade" if min(own) < min(other) else "rival"
