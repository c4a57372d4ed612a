"""The log-likelihood of one tree, with its gradient."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.kernels import opcodes as op
from heterotree.methods.likelihood.engine import Engine, Outcome
from heterotree.methods.likelihood.graphs import sink_rows, with_sinks
from heterotree.methods.likelihood.partitioned_engine import PartitionedEngine
from heterotree.methods.likelihood.profile_engine import ProfileEngine, ProfileProgram
from heterotree.methods.likelihood.spectrum import JointSpectrum, make_spectrum, process_gradient
from heterotree.models.partitioned import JointProcess
from heterotree.models.process import Process, ProcessGradient
from heterotree.models.propagators import Spectrum


def evaluate(engine: Engine, tree: PlantedTree, spectrum: Spectrum, *sinks: Ints) -> Outcome:
    """The likelihood alone, or with further sinks on the tree's messages."""
    graph, rows = with_sinks(tree.topology, tree.topology.graph, *sinks)
    program = engine.link(graph, rows, len(spectrum.process.rates), tree.groups)
    return engine.run(program, tree.lengths, spectrum)


def mean_rates(engine: Engine, tree: PlantedTree, process: Process) -> Floats:
    """Each pattern's posterior mean rate."""
    if isinstance(engine, PartitionedEngine):
        joint: JointProcess = process  # type: ignore[assignment]
        return np.concatenate(engine.map(lambda k, part: mean_rates(part, tree, joint.parts[k])))
    if isinstance(engine, ProfileEngine) and len(process.root) > 1:
        spectrum = make_spectrum(process)
        return mixture_rates(engine, tree, spectrum, engine.posteriors_on(tree, spectrum)[1])
    engine = engine.unconditioned()
    alone = (
        make_spectrum(replace(process, rates=rate, weights=np.ones(1)))
        for rate in process.rates[:, None]
    )
    logs = np.array([evaluate(engine, tree, each).pattern_log_likelihoods for each in alone])
    posterior = np.exp(logs - logs.max(0)) * process.weights[:, None]
    rates: Floats = process.rates @ posterior / posterior.sum(0)
    return rates


def mixture_rates(
    engine: ProfileEngine, tree: PlantedTree, spectrum: Spectrum, posteriors: Floats
) -> Floats:
    """The same from the `posteriors` by (profile, pattern)."""
    means = np.zeros(len(engine.weights))
    for share in engine.by_profile(posteriors, spectrum):
        own = mean_rates(share.engine, tree, share.spectrum.process)
        means[share.patterns] += share.posteriors * own
    return means


@dataclass(frozen=True, eq=False)
class Gradient:
    log_likelihood: float
    lengths: Floats
    node_sums: Floats  # those of SLOPES, at each row of `TreeGradient.branches`
    process: ProcessGradient | None  # under a partitioned model, a list with one for each part


class TreeGradient:
    """Derivatives on one topology: by the lengths, and if asked by the rates and the matrices.

    `groups` gives each branch's group in the process.
    """

    def __init__(
        self,
        engine: Engine,
        topology: Topology,
        classes: int,
        *,
        rates: bool = False,
        matrices: bool = False,
        groups: Ints | None = None,
    ) -> None:
        self.engine, self.rates, self.matrices = engine, rates or matrices, matrices
        nodes, graph = topology.num_nodes, topology.graph
        self.groups = np.zeros(nodes, np.int64) if groups is None else groups
        incoming = topology.incoming[::-1]  # from the root down, so that messages die young
        self.branches = incoming % nodes
        sinks = sink_rows(op.CLASS_SLOPES if self.rates else op.SLOPES, incoming)
        if matrices:
            # A tip's own states are its message across length 0, which is zero.
            is_tip = graph[:, op.CODE] == op.TIP
            bare = graph[is_tip]
            bare[:, op.BRANCH] = 0
            factors = graph[:, [op.A, op.B]]
            factors[is_tip, 0], factors[is_tip, 1] = len(graph) + np.arange(len(bare)), 0
            graph = np.concatenate([graph, bare])
            self._outer = np.concatenate([[nodes - 1], self.branches[:, 1:].ravel()])
            inputs = np.column_stack([factors[nodes + self._outer], factors[self._outer]])
            outers = sink_rows(op.OUTER, inputs)
            by_node = np.stack([sinks, outers[1::2], outers[2::2]], 1)
            sinks = np.concatenate([outers[:1], by_node.reshape(-1, op.COLUMNS)])
        self.program = engine.link(*with_sinks(topology, graph, sinks), classes, self.groups)
        self._without_matrices = None  # for the parts that have none to fit
        if matrices and isinstance(engine, PartitionedEngine):
            self._without_matrices = TreeGradient(engine, topology, classes, rates=True)

    def __call__(self, lengths: Floats, spectrum: Spectrum) -> Gradient:
        if isinstance(self.engine, PartitionedEngine) and self.rates:
            assert isinstance(spectrum, JointSpectrum)
            return self._sum_parts(self.engine, lengths, spectrum)
        if isinstance(self.engine, ProfileEngine) and isinstance(self.program, ProfileProgram):
            return self._sum_profiles(self.engine, lengths, spectrum)
        return self._read(self.engine.run(self.program, lengths, spectrum), lengths, spectrum)

    def _sum_profiles(self, engine: ProfileEngine, lengths: Floats, spectrum: Spectrum) -> Gradient:
        logs, posteriors, _ = engine.posteriors(self.program, lengths, spectrum)
        process, weights = spectrum.process, spectrum.process.profile_weights
        by_length, node_sums = np.zeros(len(lengths)), np.zeros((len(self.branches), op.SLOPE_SUMS))
        log_rates, by_weight = np.zeros((2, len(weights), len(process.rates) // len(weights)))
        generators = np.zeros(process.generators.shape) if self.matrices else None
        root = np.zeros(process.root.shape) if self.matrices else None
        for share in engine.by_profile(posteriors, spectrum):
            k, own = share.profile, share.spectrum
            found = self._read(share.engine.run(self.program, lengths, own), lengths, own)
            by_length, node_sums = by_length + found.lengths, node_sums + found.node_sums
            if (by := found.process) is not None:
                log_rates[k], by_weight[k] = by.log_rates, by.weights / weights[k]
                if generators is not None and root is not None:
                    generators[:, k : k + 1], root[k : k + 1] = by.generators, by.root
        by = ProcessGradient(generators, root, log_rates.ravel(), by_weight.ravel())
        return Gradient(
            float(logs @ engine.weights), by_length, node_sums, by if self.rates else None
        )

    def _sum_parts(
        self, engine: PartitionedEngine, lengths: Floats, spectrum: JointSpectrum
    ) -> Gradient:
        def of_part(index: int, part: Engine) -> Gradient:
            reader: Any = self if spectrum.fits_matrix[index] else self._without_matrices or self
            own = spectrum.parts[index]
            found: Gradient = reader._read(reader.program.run(part, lengths, own), lengths, own)
            return found

        parts = engine.map(of_part)
        by_process: Any = [part.process for part in parts]
        return Gradient(
            sum(part.log_likelihood for part in parts),
            np.sum([part.lengths for part in parts], axis=0),
            np.sum([part.node_sums for part in parts], axis=0),
            by_process,
        )

    def _read(self, outcome: Outcome, lengths: Floats, spectrum: Spectrum) -> Gradient:
        process = spectrum.process
        square = spectrum.entries * self.matrices
        by_node = outcome.sums[square:].reshape(len(self.branches), -1)
        node_sums = np.ascontiguousarray(by_node[:, : op.SLOPE_SUMS])
        by_length = np.zeros(len(lengths))
        by_length[self.branches] = node_sums[:, op.SLOPE : op.SLOPE + 3]
        if not self.rates:
            return Gradient(outcome.log_likelihood, by_length, node_sums, None)

        _, classes, states = spectrum.values.shape
        end = op.SLOPE_SUMS + 3 * classes
        by_class = np.zeros((len(lengths), classes))
        by_class[self.branches] = (
            by_node[:, op.SLOPE_SUMS : end].reshape(-1, classes, 3).swapaxes(1, 2)
        )
        generators = root = None
        if self.matrices:
            by_transition = np.concatenate([outcome.sums[:square], by_node[:, end:].ravel()])
            by_transition = by_transition.reshape(-1, classes, states, states)
            times, groups = lengths[self._outer], self.groups[self._outer]
            generators, root = process_gradient(spectrum, by_transition, times, groups)
        by_weight = outcome.class_posteriors / np.maximum(process.weights, 1e-300)
        by_process = ProcessGradient(generators, root, lengths @ by_class, by_weight)
        return Gradient(outcome.log_likelihood, by_length, node_sums, by_process)
