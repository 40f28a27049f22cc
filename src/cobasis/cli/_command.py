"""Read the inputs, run the method, write the output."""

from pathlib import Path
from typing import Any

from anndata import AnnData
from mudata import MuData

from .. import io
from .._container import bound, run
from .._container.read import batch_keys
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
    options = bound(command, given)
    key = options["key_added"] or command.spec.name
    for parameter in parameters(command):
        parameter.checked(options[parameter.name])
    check_output(output, None if len(inputs) == 1 else MuData if takes_views(command) else AnnData)
    if len(inputs) > 1 and output.resolve() in {path.resolve() for path in inputs}:
        raise ValueError(f"The output {str(output)!r} is one of several inputs. Choose another name.")

    keys, target = batch_keys(options.get("batch_key")), options.get("target") or []
    annotations = [*([target] if isinstance(target, str) else target), *keys]
    with settings.override(n_threads=n_threads, progress=not quiet):
        if len(inputs) == 1:
            data = io.read(inputs[0], obs_columns=annotations, genes_in=genes_in)
            check_output(output, type(data))
            run(command, data, options)
        elif takes_views(command):
            data = MuData(io.read_views(inputs, obs_columns=annotations, genes_in=genes_in))
            run(command, data, options)
        else:
            batches = io.read_batches(inputs, obs_columns=annotations, genes_in=genes_in)
            column = label_batches(batches, next(iter(keys), "batch"), split=bool(keys))
            run(command, batches, options | {"batch_key": [column, *keys[1:]] if keys[1:] else column})
            data = join(batches, key)
    io.write(data, output)
    return f"Wrote {output}: {data.n_obs:,} samples, with the results under {key!r}."


def takes_views(method: type[Method]) -> bool:
    """Tell whether several inputs are views of the same samples, rather than batches."""
    return method.spec.reads == "views" and not method.spec.batched
