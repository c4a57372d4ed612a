"""The list of commands, and errors turned into exit codes."""

import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from heterotree.cli import tree
from heterotree.cli.align import align
from heterotree.cli.audit import audit
from heterotree.cli.bayes import bayes
from heterotree.cli.check import check
from heterotree.cli.convert import convert
from heterotree.cli.diagnose import diagnose
from heterotree.cli.distance import distance
from heterotree.cli.fit import fit
from heterotree.cli.foreign import refuse_foreign_options
from heterotree.cli.infer import infer
from heterotree.cli.parsimony import parsimony
from heterotree.cli.predict import predict
from heterotree.cli.recode import recode
from heterotree.cli.select import select
from heterotree.cli.simulate import simulate
from heterotree.errors import InputError
from heterotree.runs.interrupts import interrupts_kept
from heterotree.version import __version__

app = App(
    name="heterotree",
    help="Fast phylogenetic inference.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
_COMMANDS: list[Callable[..., None]] = [audit, infer, fit, select, check, bayes, diagnose, predict]
_COMMANDS += [distance, parsimony, align, recode, simulate, convert]
for _place, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_place)
app.command(tree.app)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        with interrupts_kept():
            _dispatch(list(arguments))
        sys.stdout.flush()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to resume.", file=sys.stderr)
        return 130
    except MemoryError:
        print(
            "Error: out of memory. --dry-run estimates what a run needs, and fewer --threads "
            "need less.",
            file=sys.stderr,
        )
        return 2
    except BrokenPipeError:
        return 0  # The reader, such as head, has seen enough.
    except OSError as error:
        print(f"Error: {error}. Put that right and run the same command again.", file=sys.stderr)
        return 2
    except Exception:
        import traceback

        traceback.print_exc()
        print(
            f"This is a bug in heterotree {__version__}. Please report it with the lines above.",
            file=sys.stderr,
        )
        return 1
    return 0


def _dispatch(arguments: list[str]) -> None:
    refuse_foreign_options(arguments)
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(_usage_message(error, arguments)) from error
    command(*bound.args, **bound.kwargs)


def _usage_message(error: CycloptsError, arguments: list[str]) -> str:
    chain, command, _ = app.parse_commands(arguments)
    if not chain and arguments and os.path.exists(arguments[0]):
        return f"Put a command before the file, as in 'heterotree infer {arguments[0]}'."
    error.verbose = False
    help_line = " ".join(["heterotree", *chain, "--help"])
    given = {argument.partition("=")[0] for argument in arguments}
    if chain and "--scheduler" in given and not _takes(command[-1], "--scheduler"):
        return f"{' '.join(chain)} has no work to send to a scheduler. Leave --scheduler out."
    return f"{str(error).strip()} See '{help_line}'."


def _takes(command: App, option: str) -> bool:
    if command.default_command is None:
        return False
    return any(option in argument.names for argument in command.assemble_argument_collection())
