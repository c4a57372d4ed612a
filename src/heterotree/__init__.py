"""Fast phylogenetic inference.

Each command is a function here: `heterotree.infer("genes.fa", model="GTR+G4", seed=1).tree`.
Names are imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from heterotree.data import displays as _displays
from heterotree.errors import InputError
from heterotree.version import __version__

_displays["tree"] = lambda tree: import_module("heterotree.report.tree_figure").tree_svg(tree)

if TYPE_CHECKING:
    from heterotree.api import tree
    from heterotree.api.align import AlignResult, align
    from heterotree.api.ancestors import Ancestors
    from heterotree.api.audit import AuditResult, audit
    from heterotree.api.batch import infer_each
    from heterotree.api.batch_result import BatchResult
    from heterotree.api.bayes import bayes
    from heterotree.api.bayes_result import BayesResult
    from heterotree.api.bayes_sample import BayesSample
    from heterotree.api.check import CheckResult, check
    from heterotree.api.convert import ConvertResult, convert
    from heterotree.api.diagnose import DiagnoseResult, diagnose
    from heterotree.api.distance import distance
    from heterotree.api.distance_result import DistanceResult
    from heterotree.api.dry_run import DryRun
    from heterotree.api.fit import fit
    from heterotree.api.fit_result import FitResult
    from heterotree.api.infer import InferResult, infer
    from heterotree.api.parallel import parallel_map
    from heterotree.api.parsimony import parsimony
    from heterotree.api.parsimony_result import ParsimonyResult
    from heterotree.api.paths import path_lengths
    from heterotree.api.predict import PredictResult, predict
    from heterotree.api.random_tree import random_tree
    from heterotree.api.recode import RecodeResult, recode
    from heterotree.api.result import Result
    from heterotree.api.select import select
    from heterotree.api.select_result import SelectResult
    from heterotree.api.simulate import SimulateResult, simulate
    from heterotree.data.alignment import Alignment
    from heterotree.data.distances import DistanceMatrix
    from heterotree.data.tree import Tree
    from heterotree.formats.alignments import (
        alignment_from_sequences,
        format_alignment,
        read_alignment,
    )
    from heterotree.formats.matrices import read_matrix
    from heterotree.formats.newick import format_newick
    from heterotree.formats.trees import parse_trees, read_trees
else:
    _MODULES = {
        "api.align": ["AlignResult", "align"],
        "api.ancestors": ["Ancestors"],
        "api.audit": ["AuditResult", "audit"],
        "api.batch": ["infer_each"],
        "api.batch_result": ["BatchResult"],
        "api.bayes": ["bayes"],
        "api.bayes_result": ["BayesResult"],
        "api.bayes_sample": ["BayesSample"],
        "api.check": ["CheckResult", "check"],
        "api.convert": ["ConvertResult", "convert"],
        "api.diagnose": ["DiagnoseResult", "diagnose"],
        "api.distance": ["distance"],
        "api.distance_result": ["DistanceResult"],
        "api.dry_run": ["DryRun"],
        "api.fit": ["fit"],
        "api.fit_result": ["FitResult"],
        "api.infer": ["InferResult", "infer"],
        "api.parallel": ["parallel_map"],
        "api.parsimony": ["parsimony"],
        "api.parsimony_result": ["ParsimonyResult"],
        "api.paths": ["path_lengths"],
        "api.predict": ["PredictResult", "predict"],
        "api.random_tree": ["random_tree"],
        "api.recode": ["RecodeResult", "recode"],
        "api.result": ["Result"],
        "api.select": ["select"],
        "api.select_result": ["SelectResult"],
        "api.simulate": ["SimulateResult", "simulate"],
        "data.alignment": ["Alignment"],
        "data.distances": ["DistanceMatrix"],
        "data.tree": ["Tree"],
        "formats.alignments": ["alignment_from_sequences", "format_alignment", "read_alignment"],
        "formats.matrices": ["read_matrix"],
        "formats.newick": ["format_newick"],
        "formats.trees": ["parse_trees", "read_trees"],
    }

    def __getattr__(name):
        if name == "tree":
            return import_module("heterotree.api.tree")
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"heterotree.{module}"), name)
        raise AttributeError(f"module 'heterotree' has no attribute '{name}'")

    def __dir__():
        return __all__


__all__ = [
    "AlignResult",
    "Alignment",
    "Ancestors",
    "AuditResult",
    "BatchResult",
    "BayesResult",
    "BayesSample",
    "CheckResult",
    "ConvertResult",
    "DiagnoseResult",
    "DistanceMatrix",
    "DistanceResult",
    "DryRun",
    "FitResult",
    "InferResult",
    "InputError",
    "ParsimonyResult",
    "PredictResult",
    "RecodeResult",
    "Result",
    "SelectResult",
    "SimulateResult",
    "Tree",
    "__version__",
    "align",
    "alignment_from_sequences",
    "audit",
    "bayes",
    "check",
    "convert",
    "diagnose",
    "distance",
    "fit",
    "format_alignment",
    "format_newick",
    "infer",
    "infer_each",
    "parallel_map",
    "parse_trees",
    "parsimony",
    "path_lengths",
    "predict",
    "random_tree",
    "read_alignment",
    "read_matrix",
    "read_trees",
    "recode",
    "select",
    "simulate",
    "tree",
]
