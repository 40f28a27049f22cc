"""Running any method on any container: read, fit, write."""

from collections.abc import Mapping
from typing import Any

from .._model import Method, parameters
from .arguments import BATCH_KEY, COPY, KEY_ADDED
from .members import Container, Members, copied
from .read import read_embedding, read_features
from .record import model_record
from .write import check_sites, write


def run(method: type[Method], data: Container, options: Mapping[str, Any]) -> Container | None:
    """Run a method, given a value for each of its `arguments`."""
    model = method(**{p.name: options[p.name] for p in parameters(method)}).checked()
    batch_key, key_added, copy = (p.checked(options[p.name]) for p in (BATCH_KEY, KEY_ADDED, COPY))
    members = Members.of(data, options["modality"], options.get("use_rep"))
    if copy:
        data = copied(data)
        members = Members.of(data, options["modality"], options.get("use_rep"))

    inputs = {
        "batch_key": batch_key,
        "modality": None if members.are_batches else next(iter(members.pieces)) or None,
    }
    if method.spec.reads == "embedding":
        inputs["use_rep"] = options["use_rep"]
        block, sites = read_embedding(members, batch_key, options["use_rep"])
    else:
        inputs["layer"] = options["layer"]
        block, sites = read_features(members, batch_key, options["layer"], options["mask_var"])
        inputs["mask_var"] = block.mask
    check_sites(sites, method, key_added, batch_key)

    model.fit_block(block)
    write(sites, model, key_added, model_record(model, inputs))
    return data if copy else None
