"""The command line: ``cobasis METHOD INPUT... [--option ...] -o OUTPUT``."""

import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .._util.messages import CobasisWarning
from ._command import run_command
from ._parser import make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    options = vars(make_parser().parse_args(argv))
    # A scheduler's stop signal unwinds like Ctrl-C, so that no temporary file is left.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", CobasisWarning)
            warnings.showwarning = _show_warning
            print(run_command(**options))
    except (ValueError, TypeError, OSError, MemoryError, FloatingPointError) as error:
        print(f"cobasis: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("cobasis: stopped", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"cobasis: warning: {message}", file=sys.stderr)
