"""Check that `bayes` samples the right posterior. Every figure is a z-score, which is standard
normal if it does.

    python studies/calibration.py [prior] [invariance] [ranks] [integration]

prior        With no data, long chains match the prior's quartiles, with each move switched off.
invariance   Each move alone leaves a draw from the joint distribution of data and parameters one.
ranks        Simulation-based calibration (Talts et al. 2018): the truth ranks anywhere in a chain.
integration  Split probabilities on five taxa match a Monte Carlo integral over the prior.

Finished rows are kept in calibration.jsonl in the working folder, and not run again.
"""

import json
import sys
import zlib
from dataclasses import dataclass, fields, replace
from pathlib import Path

import bayes_twin as twin
import numpy as np
from scipy import stats

from heterotree.data.alphabet import DNA, PROTEIN, Alphabet, state_alphabet
from heterotree.methods.bayes.move_plan import TUNING_CYCLES, MovePlan
from heterotree.methods.bayes.sampler import Sampler
from heterotree.models.bayesian import make_bayes_model
from heterotree.statistics.mixing import effective_size

EVERY_MOVE = MovePlan(
    **{field.name: 1 for field in fields(MovePlan)} | {"splits": 5, "entries": 3, "copies": 2}
)
_SETTINGS = {"histories", "rounds", "entries"}
MOVES = [field.name for field in fields(MovePlan) if field.name not in _SETTINGS]


def without(*moves):
    return replace(EVERY_MOVE, **dict.fromkeys(moves, 0))


def only(move):
    alone = without(*set(MOVES) - {move})
    needs_history = move in ("allocations", "profiles", "base", "exchange", "splits")
    return replace(alone, histories=int(needs_history))


@dataclass(frozen=True)
class Case:
    text: str
    alphabet: Alphabet = DNA
    branch_prior: str | None = None
    taxa: int = 6
    sites: int = 20
    screened: bool = False  # as on a long alignment

    def __str__(self):
        return f"{self.text} {self.alphabet.size} states {self.branch_prior or ''}".strip()

    @property
    def model(self):
        return make_bayes_model(self.text, self.alphabet, None, self.branch_prior)


CASES = [
    Case("CAT-F81+G4"),
    Case("CAT-GTR+G4"),
    Case("nCAT4-F81+G4", PROTEIN),
    Case("nCAT3-GTR", state_alphabet("012")),
    Case("CAT-LG+G4", PROTEIN, sites=10),
    Case("GTR+G4", taxa=9, sites=60, screened=True),
    Case("HKY+G4", branch_prior="exp:0.1", sites=40),
    Case("CAT-GTR+G4", branch_prior="exp:0.2"),
    Case("JC", branch_prior="exp:0.1", taxa=12, sites=60),
]


def tips_below(state):
    """For each branch, as bits."""
    below = [1 << node if 2 * node <= len(state.parent) else 0 for node in range(len(state.parent))]
    for node in range(1, len(below) - 1):
        below[state.parent[node]] |= below[node]
    return below


def summary(sampler, state):
    """The trace's columns and some of what they hide."""
    below, taxa = tips_below(state), len(state.parent) // 2 + 1
    inner = state.lengths[taxa:-1]
    values = dict(zip(sampler.columns, sampler.values(state), strict=True))
    values |= {"tip": state.lengths[1], "inner": inner.sum() / state.lengths.sum()}
    values |= {"shortest": inner.min() / inner.sum(), "pair": 0b110 in below}
    values["cherries"] = sum(split.bit_count() in (2, taxa - 2) for split in below)
    values |= {"share": state.profiles[state.allocation[0], 0], "base": state.base[0]}
    values |= {"largest": np.bincount(state.allocation).max(), "exchange": state.exchange[0]}
    if sampler.problem.model.components is None:
        values["concentration"] = state.concentration
    values["share"] = max(values["share"], 1e-20)  # far lower ones are floored in different ways
    return {
        name: round(float(value), 9) if name != "share" else value for name, value in values.items()
    }


def make_sampler(case, model, state, plan, rng, missing=0.15):
    alignment = twin.simulate(model, state, rng.random((case.taxa, case.sites)) < missing, rng)
    sampler = Sampler(alignment, model)
    if case.screened:
        sampler.problem.screen_with(np.arange(0, case.sites, 2))
    if plan:
        sampler.plan = replace(plan, copies=0) if model.is_mixture else plan
    return sampler


def table(rows):
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def run_chain(sampler, cycles, rng, burnin=TUNING_CYCLES):
    state = sampler.start(rng)
    for cycle in range(burnin + cycles):
        state = sampler.cycle(state, rng)
        if cycle >= burnin:
            yield state


def prior(case, plan, cycles, rng):
    """The share of a chain below each of the prior's quartiles, against the share of draws."""
    model = case.model
    draws = [twin.draw_prior(model, case.taxa, case.sites, rng) for _ in range(cycles)]
    sampler = make_sampler(case, model, draws[0], plan, rng, missing=1)
    expected = table([summary(sampler, state) for state in draws])
    found = table([summary(sampler, state) for state in run_chain(sampler, cycles, rng)])
    scores = {}
    for name in expected.keys() - {"loglik"}:
        for cut in np.unique(np.quantile(expected[name], [0.25, 0.5, 0.75])):
            share, series = np.mean(expected[name] <= cut), (found[name] <= cut).astype(float)
            if share < 0.99:
                size = effective_size(series[:, None])[0]
                error = np.sqrt(share * (1 - share) * (1 / size + 1 / cycles))
                scores[f"{name} <= {cut:.3g}"] = (series.mean() - share) / error
    return scores


def invariance(case, plan, replicates, rng, rounds=3, cycles=2):
    """Start at the parameters that made the data, and compare the ends with the starts."""
    model, starts, ends = case.model, [], []
    for _ in range(replicates):
        state = twin.draw_prior(model, case.taxa, case.sites, rng)
        for turn in range(rounds):  # fresh data let any bias build up
            sampler = make_sampler(case, model, state, plan, rng)
            if turn == 0:
                starts.append(summary(sampler, with_likelihood(sampler, state)))
            for _ in range(cycles):
                state = sampler.cycle(state, rng)
        ends.append(summary(sampler, state))
    starts, ends, scores = table(starts), table(ends), {}
    for name in starts:
        ranks = stats.rankdata([starts[name], ends[name]]).reshape(2, -1) / (2 * replicates) - 0.5
        for moment, power in [("mean", 1), ("spread", 2)]:
            gaps = ranks[1] ** power - ranks[0] ** power
            if np.count_nonzero(gaps) > 20:
                scores[f"{name} {moment}"] = gaps.mean() / stats.sem(gaps)
    return scores


def with_likelihood(sampler, state):
    problem = sampler.problem
    value = twin.log_likelihood(problem.model, problem.alignment, state)
    return replace(state, log_likelihood=value)


def ranks(case, replicates, rng, draws=15, every=4):
    """The usual sampler from its usual start. Ties rank at random."""
    model, found = case.model, []
    for _ in range(replicates):
        truth = twin.draw_prior(model, case.taxa, case.sites, rng)
        sampler = make_sampler(case, model, truth, None, rng)
        states = list(run_chain(sampler, draws * every, rng))[every - 1 :: every]
        chain = table([summary(sampler, state) for state in states])
        found.append({})
        for name, value in summary(sampler, with_likelihood(sampler, truth)).items():
            place = (chain[name] < value).sum() + rng.random() * (1 + (chain[name] == value).sum())
            found[-1][name] = place / (draws + 1)
    scores = {}
    for name, places in table(found).items():
        scores[f"{name} mean"] = (places - 0.5).mean() * np.sqrt(12 * replicates)
        scores[f"{name} spread"] = ((places - 0.5) ** 2 - 1 / 12).mean() * np.sqrt(180 * replicates)
    return scores


def integration(case, draws, cycles, rng):
    """Weigh draws from the prior by their likelihood, with the allocation drawn too."""
    model = case.model
    truth = twin.draw_prior(model, case.taxa, case.sites, rng)
    lengths = np.where(truth.lengths > 0, 0.3, 0.0)
    sampler = make_sampler(case, model, replace(truth, lengths=lengths, alpha=1.0), None, rng, 0)
    states = [twin.draw_prior(model, case.taxa, case.sites, rng) for _ in range(draws)]
    logs = np.array([with_likelihood(sampler, state).log_likelihood for state in states])
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    drawn = [tips_below(state) for state in states]
    chain = [tips_below(state) for state in run_chain(sampler, cycles, rng)]
    scores = {}
    for split in {split for below in drawn for split in below[case.taxa : -1]}:
        has, series = (
            np.array([split in below for below in both], float) for both in (drawn, chain)
        )
        chance = weights @ has
        variance = (weights**2 * (has - chance) ** 2).sum()
        variance += chance * (1 - chance) / effective_size(series[:, None])[0]
        scores[f"{split:b}: {chance:.3f}"] = (series.mean() - chance) / np.sqrt(variance)
    return scores


def applies(move, model):
    needs = {
        "allocations": model.is_mixture,
        "base": model.is_mixture,
        "splits": model.is_mixture,
        "profiles": model.frequencies is None,
        "exchange": model.free_exchange,
        "rescalings": model.free_exchange,
        "copies": not model.is_mixture,
    }
    return needs.get(move, True)


def can_spare(move, model):
    """Whether the chain still reaches every state without the move."""
    sole = {"base": True, "exchange": True, "scalings": model.alpha is None}
    return not sole.get(move, move == "profiles" and not model.is_mixture)


def jobs(names):
    for case in CASES:
        moves = [move for move in MOVES if applies(move, case.model)]
        if "prior" in names:
            yield f"prior, {case}, all", prior, (case, EVERY_MOVE, 6000)
            for move in (move for move in moves if can_spare(move, case.model)):
                yield f"prior, {case}, no {move}", prior, (case, without(move), 3000)
        if "invariance" in names:
            yield f"invariance, {case}, all", invariance, (case, EVERY_MOVE, 1500)
            for move in (
                move for move in moves if move != "copies"
            ):  # no exact draw of heated trees is at hand
                yield f"invariance, {case}, {move}", invariance, (case, only(move), 500)
        if "ranks" in names:
            yield f"ranks, {case}", ranks, (case, 200)
        if "integration" in names and case.alphabet.size <= 4:
            small = replace(case, taxa=5, sites=6 if case.model.is_mixture else 10)
            yield f"integration, {case}", integration, (small, 40_000, 8000)


if __name__ == "__main__":
    store = Path("calibration.jsonl")
    done = dict(map(json.loads, store.read_text().splitlines())) if store.exists() else {}
    everything = []
    for name, check, arguments in jobs(
        sys.argv[1:] or ["prior", "invariance", "ranks", "integration"]
    ):
        if name not in done:
            done[name] = check(*arguments, np.random.default_rng(zlib.crc32(name.encode())))
            with store.open("a") as file:
                print(json.dumps([name, done[name]]), file=file)
        worst = max(done[name], key=lambda key: abs(done[name][key]))
        everything += done[name].values()
        print(
            f"{name}: the worst of {len(done[name])} is {done[name][worst]:+.1f} ({worst})",
            flush=True,
        )
    scores = np.abs(everything)
    print(f"{len(scores)} scores: root mean square {np.sqrt(np.mean(scores**2)):.2f}, ", end="")
    print(f"{np.mean(scores > 3):.2%} beyond 3 (0.27% expected), largest {scores.max():.1f}")
