import pytest

from heterotree.workflows.audit.wording import conclusions, reason

ANALYSES = [
    {"name": name, "title": title, "role": role, "counted": True, "checks": checks}
    for name, title, role, checks in [
        ("homogeneous", "Homogeneous", "baseline", {"chi2": {}}),
        ("ry", "RY", "recoded", {"chi2": {}}),
        ("logdet", "LogDet", "distance", None),
        ("nonhomogeneous", "Non-homogeneous", "model", {"chi2": {}}),
    ]
]


def told(**entries):
    rival = {"label": "b + c", "taxa": "bc", "support": {"ry": 62.5, "nonhomogeneous": 89.7}}
    rival |= {"joins": "b", "with": "c", "instead_of": "a"}
    clade = {
        "cause": "conflict",
        "taxa": "ab",
        "support": {"homogeneous": 99.9, "ry": 15, "logdet": 99, "nonhomogeneous": 0},
        "conflict": {"ry": 74, "nonhomogeneous": 89.7},
        "rival": rival,
        "for": ["homogeneous"],
        "against": ["nonhomogeneous", "ry"],
        "fitting": ["nonhomogeneous", "ry"],
        "preferred": "rival",
        "contradicted": False,
        "composition": {"shared": False},
        "series": None,
    }
    return reason(clade | entries, {"analyses": ANALYSES})


def test_a_conflict_gives_the_support_of_the_clades_that_it_names():
    assert told() == (
        "Its support is 99% under the homogeneous model, but 0% under the non-homogeneous model "
        "and 15% under RY recoding. Its rival, b + c, has 89% under the non-homogeneous model. "
        "The rival is more credible, because the non-homogeneous model and RY recoding fit the "
        "data, unlike the homogeneous model."
    )
    assert "The rival joins b with c rather than with a." in told(taxa="abdef")


@pytest.mark.parametrize(
    ("entries", "ending"),
    [
        (
            {"cause": "doubt", "doubted_by": ["logdet"], "conflict": {"logdet": 88}},
            "but a conflicting clade has 88% under LogDet.",
        ),
        (
            {"for": ["nonhomogeneous"], "against": ["ry"], "preferred": "clade"},
            "model fits the data without the loss of information that recoding brings.",
        ),
        ({"fitting": []}, "but the closest favours the rival."),
        ({"fitting": [], "preferred": None}, "so neither side is preferred."),
        (
            {"fitting": ["homogeneous", "nonhomogeneous"], "preferred": None},
            "because the homogeneous model and the non-homogeneous model fit the data.",
        ),
    ],
)
def test_why_a_side_is_preferred(entries, ending):
    assert told(**entries).endswith(ending)


@pytest.mark.parametrize(
    ("first", "second", "need"),
    [
        (100, 69.9, "70% under every model of the unrecoded data."),
        (100, 85, "95% under a model other than the homogeneous model."),
        (90, 85, "95% under at least one."),
    ],
)
def test_what_an_unresolved_clade_lacks(first, second, need):
    assert told(cause="weak", support={"homogeneous": first, "nonhomogeneous": second}) == (
        f"Its support is {first}% under the homogeneous model and {int(second)}% under the "
        f"non-homogeneous model. A robust clade needs {need}"
    )


@pytest.mark.parametrize(
    ("profiles", "fits", "advised"),
    [("C20", False, True), ("C20", True, False), ("C60", False, False)],
)
def test_more_profiles_are_advised_if_there_are_more_and_the_mixture_fails(profiles, fits, advised):
    pmsf = {"name": "pmsf", "model": f"LG+{profiles}+F+PMSF+G4", "fits_sites": fits}
    pmsf |= {"status": "done", "message": None, "checks": None, "counted": False}
    counts = dict.fromkeys(("robust", "sensitive", "unresolved"), 0)
    lines = conclusions({"analyses": [pmsf], "clades": [], "counts": counts, "recoding": []})
    assert any("--mixture C60" in line for line in lines) == advised
