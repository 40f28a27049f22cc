"""One subcommand for each method, from its declaration."""

import argparse
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from .._container import arguments
from .._container.arguments import COPY, REQUIRED
from .._model import Parameter
from ..models import METHODS

_INPUTS = (
    "h5ad, h5mu, zarr, a 10x folder or h5 file, or a CSV or TSV table. Several inputs are several batches, "
    "named after their files; a --batch-key column that they hold splits them further"
)


def make_parser() -> argparse.ArgumentParser:
    """Build the parser."""
    parser = argparse.ArgumentParser(
        prog="cobasis", description="Simultaneous matrix factorization of biological data."
    )
    parser.add_argument("--version", action="version", version=f"cobasis {version('cobasis')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="METHOD")
    for name, method in METHODS.items():
        command = commands.add_parser(
            name.replace("_", "-"),
            help=method.summary.partition("\n")[0],
            description=method.summary,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.set_defaults(command=method)
        command.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help=_INPUTS)
        command.add_argument("-o", "--output", required=True, type=Path, help="The .h5ad, .h5mu or .zarr to write.")
        for parameter in arguments(method):
            if parameter is not COPY and _fits_a_shell(parameter.type):
                command.add_argument("--" + parameter.name.replace("_", "-"), **_option(parameter))
        command.add_argument(
            "--genes-in",
            choices=("rows", "columns"),
            help="How a table is laid out, if its labels do not tell.",
        )
        command.add_argument("--n-threads", type=int, help="Most threads to use. By default every core.")
        command.add_argument("--quiet", action="store_true", help="Show no progress.")
    return parser


def _fits_a_shell(annotation: Any) -> bool:
    simple = (bool, int, float, str)
    return (
        annotation in simple
        or get_origin(annotation) is Literal
        or (get_origin(annotation) is not dict and any(option in simple for option in get_args(annotation)))
    )


def _option(parameter: Parameter) -> dict[str, Any]:
    has_default = parameter.default not in (None, REQUIRED)
    help_text = parameter.doc + (f" (default: {parameter.default})" if has_default else "")
    option: dict[str, Any] = {"help": help_text.replace("%", "%%"), "default": argparse.SUPPRESS}
    if parameter.type is bool:
        return option | {"action": argparse.BooleanOptionalAction}
    if get_origin(parameter.type) is Literal:
        return option | {"choices": get_args(parameter.type)}
    # Other values stay text here: the method converts and checks them as it does for any caller.
    return option | {
        "required": parameter.default is REQUIRED,
        "type": lambda text: None if text == "None" else text,
    }
