"""Read the inputs, run the method, write the output."""

from pathlib import Path
from typing import Any

from anndata import AnnData

from .. import io
from .._container import arguments, run, stored_record
from .._model import Method, parameters
from .._util.settings import settings
from ..io._orientation import GenesIn
from ..io._write import check_output
from ._join import join, label_batches


def run_command(
    command: type[Method],
    inputs: list[Path],
    output: Path,
    genes_in: GenesIn | None,
    n_threads: int | None,
    quiet: bool,
    **given: Any,
) -> str:
    """Run a parsed command, and say what it wrote."""
    options = {p.name: p.default for p in arguments(command)} | given
    key = options["key_added"] or command.spec.name
    for parameter in parameters(command):
        parameter.checked(options[parameter.name])
    check_output(output, AnnData if len(inputs) > 1 else None)

    with settings.override(n_threads=n_threads, progress=not quiet):
        if len(inputs) == 1:
            data = io.read(inputs[0], batch_key=options["batch_key"], genes_in=genes_in)
            check_output(output, type(data))
            run(command, data, options)
        else:
            if output.resolve() in {path.resolve() for path in inputs}:
                raise ValueError(f"The output {str(output)!r} is one of several inputs. Choose another name.")
            column = options["batch_key"] or "batch"
            batches = io.read_batches(inputs, batch_key=column, genes_in=genes_in)
            run(
                command,
                batches,
                options | {"batch_key": label_batches(batches, column, split=bool(options["batch_key"]))},
            )
            data = join(batches, key)
    io.write(data, output)
    record = stored_record(data, key)
    return f"Wrote {output}: {data.n_obs:,} samples in {len(record['batches'])} batches, results under {key!r}."
