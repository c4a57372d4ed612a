import pytest

from heterotree import InputError, format_newick
from heterotree.api.inputs import load_names, load_trees

KNOWN = ["A", "B b", "C (wild, 3)", "Écho"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("A,Écho", ["A", "Écho"]),
        (" A , B b, A,", ["A", "B b"]),
        ("B_b", ["B b"]),
        ("C_(wild,_3)", ["C (wild, 3)"]),
        ("'C (wild, 3)', \"B b\",A", ["C (wild, 3)", "B b", "A"]),
        (">Écho", ["Écho"]),
        ("A Écho", ["A", "Écho"]),
        ("A\tÉcho", ["A", "Écho"]),
        ("A voucher 7", ["A"]),
        ("C (wild, 3)", ["C (wild, 3)"]),
        (("C (wild, 3)", "A"), ["C (wild, 3)", "A"]),
    ],
)
def test_names_as_typed(given, expected):
    assert load_names(given, KNOWN, "--keep-taxa") == expected


@pytest.mark.parametrize("kind", [str, lambda path: path])
def test_names_in_a_file_saved_on_windows(tmp_path, kind):
    path = tmp_path / "names.txt"
    path.write_bytes("\ufeffÉcho \r\n\r\nC (wild, 3)\r\nA,B b".encode())
    assert load_names(kind(path), KNOWN, "--keep-taxa") == ["Écho", "C (wild, 3)", "A", "B b"]


def test_a_taxon_wins_over_a_file_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "A").write_text("Écho")
    assert load_names("A", KNOWN, "--keep-taxa") == ["A"]


@pytest.mark.parametrize(("given", "words"), [("A,Z", "'Z'"), (",", "no taxon"), ([], "no taxon")])
def test_bad_names(given, words):
    with pytest.raises(InputError, match=f"--outgroup.*{words}"):
        load_names(given, KNOWN, "--outgroup")


def test_trees_from_a_file_text_or_objects(tmp_path):
    text = "(a:1,b:2,(c:3,d:4):5);"
    (tmp_path / "t").write_text(text)
    (tree,), identity = load_trees(tmp_path / "t")
    assert identity.path == tmp_path / "t"
    for source in (str(tmp_path / "t"), text, tree, [tree]):
        assert [format_newick(item) for item in load_trees(source)[0]] == [format_newick(tree)]
    other = load_trees(text.replace("5", "6"))[0]
    assert load_trees(other)[1] != load_trees(tree)[1]
