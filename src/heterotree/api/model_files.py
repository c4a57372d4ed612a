"""The files that a model string names, which are inputs of a run."""

import os
from contextlib import suppress
from pathlib import Path

from heterotree.errors import InputError
from heterotree.models.families import is_built_in
from heterotree.models.grammar import parse_terms
from heterotree.models.profile_sets import profile_file
from heterotree.runs.identity import Input


def model_paths(text: str) -> dict[str, str]:
    """The "matrix" and "profiles" files, where they exist, by their paths as written."""
    paths = {}
    with suppress(InputError):  # A bad string gets its full message from make_model.
        first, *others = parse_terms(text)
        if not is_built_in(first):
            paths["matrix"] = first.text
        for term in others:
            if found := profile_file(term):
                paths["profiles"] = term.text.removesuffix(f":{found[1]}")
    return {role: path for role, path in paths.items() if os.path.isfile(path)}


def model_inputs(text: str) -> dict[str, Input]:
    return {role: Input.of_file(Path(path)) for role, path in model_paths(text).items()}
