"""Whatever a parser is given, it ends in a sound result or in an `InputError`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parsers import PARSERS, accepts, seeds_of

AWKWARD = [*" \t\n;:,'\"[](){}=.>#%/\\+-*?01A\0é²ß٣\xa0\u2028", "1e999", "nan", "-1", "9" * 13]

# Inputs with which `fuzz.py` once ended in something else, and whether they can be read.
FINDS = [
    ("trees", "begin trees; translate 1 'a\nb', 2 c; tree t = (1,2);", True),
    ("trees", "('a:1,2)',b);", True),
    pytest.param("clades", "A,x" + "x" * 200_000, False, id="long cell"),
    ("clades", "A x\n\x1f", True),
    ("fasta", ">a [alphabet=recoded:01\u0100]\n01\n", False),
    ("fasta", ">a [alphabet=recoded:01]]\n01\n", False),
    ("fasta", ">a [alphabet=states:011]\n01\n", False),
    ("phylip", "#SPECIALALPHABET\n1 2 01\u0100\na 01\n", False),
]


@st.composite
def mutations(draw, seeds):
    data = draw(st.sampled_from(seeds))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        end = start + draw(st.sampled_from([0, 1, 2, 5, 30]))
        typed = draw(st.lists(st.sampled_from(AWKWARD), max_size=2))
        middle = "".join(typed).encode() if draw(st.booleans()) else data[start:end] * 2
        data = data[:start] + middle + data[end:]
    return data


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_and_arbitrary_input_is_read_or_refused(name):
    seeds = seeds_of(name)
    assert all(accepts(name, seed) for seed in seeds)

    @settings(max_examples=60)
    @given(st.one_of(*[mutations(seeds)] * 3, st.text().map(str.encode), st.binary()))
    def attempt(data):
        accepts(name, data)

    attempt()


@pytest.mark.parametrize(("name", "text", "readable"), FINDS)
def test_former_finds(name, text, readable):
    assert accepts(name, text.encode()) == readable
