import pytest

from heterotree.cli import foreign
from heterotree.cli.app import app


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("infer x.fa --ufboot 1000", "option of IQ-TREE. Use --support ufboot"),
        ("infer x.fa -T 4", "option of IQ-TREE. Use --threads"),
        ("bayes x.fa -T t.nwk", "option of PhyloBayes. Use -t TREE"),
        ("bayes -d x.fa -cat -gtr", "option of PhyloBayes. Give the alignment"),
        ("x.fa", "as in 'heterotree infer x.fa'"),
    ],
)
def test_other_programs_habits_get_a_remedy(command, tmp_path, line, words):
    (tmp_path / "x.fa").touch()
    refused = command(*line.split())
    assert refused.status == 2
    assert words in refused.err


def test_none_of_our_own_options_is_taken_for_anothers():
    commands = [app[name] for name in app if name[0] != "-" and name != "tree"]
    commands += [app["tree"][name] for name in app["tree"] if name[0] != "-"]
    ours = {
        name
        for each in commands
        for argument in each.assemble_argument_collection()
        for name in argument.names
    }
    assert "--seed" in ours
    assert ours.isdisjoint(" ".join([*foreign._IQTREE, *foreign._PHYLOBAYES]).split())
