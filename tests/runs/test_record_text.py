"""result.json holds what was given, however its matrix is spelt."""

import json

import numpy as np
import pytest

from heterotree.runs.folder import format_record


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("taxa", [1, 2, 7])
def test_a_matrix_reads_back_exactly(taxa, symmetric):
    values = np.random.default_rng(taxa).lognormal(0, 20, (taxa, taxa))
    rows = (values + symmetric * values.T).tolist()
    record = {
        "names": ['\n  "distances": ['],
        "inner": {"distances": []},
        "distances": rows,
        "z": 1,
    }
    assert list(json.loads(format_record(record)).items()) == list(record.items())


def test_an_infinite_distance_is_not_written():
    with pytest.raises(ValueError, match="Out of range"):
        format_record({"distances": [[0.0, np.inf], [np.inf, 0.0]]})
