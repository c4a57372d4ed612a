"""What to say to a user who types another program's option."""

from collections.abc import Sequence

from heterotree.errors import InputError

_IQTREE = {
    "-s": "Give the alignment right after the command.",
    "-S": "Use 'heterotree infer FOLDER --each'.",
    "-te --tree-fix": "To hold a topology fixed, use 'heterotree fit ALIGNMENT -t TREE'.",
    "-T -nt": "Use --threads.",
    "-pre --prefix": "Use -o for the output folder.",
    "-seed": "Use --seed.",
    "-fast": "Use --fast.",
    "-redo --redo": "Use --force.",
    "-st --seqtype": "Use --alphabet.",
    "-asr": "Use 'heterotree fit' with --ancestral.",
    "-blfix": "Use 'heterotree fit' with --keep-lengths.",
    "-B -bb --ufboot": "Use --support ufboot, and --replicates for their number.",
    "-bnni --bnni": "Leave it out, or for a search on each replicate use --support bootstrap.",
    "-b --boot": "Use --support bootstrap, and --replicates for their number.",
    "-alrt --alrt": "Use --support alrt, and --replicates for their number.",
    "--scf": "Use --support scf.",
    "--tbe": "Use --support tbe.",
    "-g": "Use 'heterotree infer' with --constraint.",
    "-fs --site-freq": "Use --site-profiles.",
    "-ft --tree-freq": "Add +PMSF to the mixture, and give the guide tree with -t.",
    "-q -Q -spp": "Use -p: parts share the tree, each with a rate of its own.",
    "-z -zb -au --trees --test-au": "'heterotree fit ALIGNMENT -t TREES' tests the trees.",
    "-mset --mset": "Use 'heterotree select' with --matrices.",
    "-mrate --mrate": "Use 'heterotree select' with --rates.",
    "-madd --madd": "Use 'heterotree select' with --models auto,MODEL.",
    "-mfreq --mfreq": "Add the frequencies to auto, as in -m auto+FO.",
    "-merit --merit": "Use 'heterotree select' with --criterion.",
    "-rcluster -rclusterf": "Use 'heterotree select' with -p and --merge.",
    "--symtest": "Use 'heterotree check'.",
}
_PHYLOBAYES = {
    "-d": "Give the alignment right after the command.",
    "-cat -gtr -poisson -f81 -lg -ncat -dgam": "Name the model with -m, as in -m CAT-GTR+G4.",
    "-dc": "Use --keep-sites variable.",
    "-x": "Use --cycles or --until.",
    "-T": "Use -t TREE with --fixed-topology.",
    "-s -S": "Leave it out: the samples that 'heterotree predict' needs are always saved.",
    "-f": "Use --force.",
}


def refuse_foreign_options(arguments: Sequence[str]) -> None:
    """Left to the parser, -te FILE would be read as -t e, and -mset as -m set."""
    programs = [("PhyloBayes", _PHYLOBAYES)] * ("bayes" in arguments[:1]) + [("IQ-TREE", _IQTREE)]
    for argument in arguments:
        for program, remedies in programs:
            for options, remedy in remedies.items():
                if argument in options.split():
                    raise InputError(
                        f"{argument} is an option of {program}. {remedy} See docs/switching.md."
                    )
