"""Arguments as Bioconductor names them."""

import re
from collections.abc import Iterable

_RENAMED = {
    "batch_key": "batch",
    "key_added": "name",
    "layer": "assay.type",
    "mask_var": "subset.row",
    "modality": "altexp",
    "n_comps": "ncomponents",
    "rng": "seed",
    "use_rep": "dimred",
    "x": "blocks",
}
_TERMS = {
    "DataFrame": "labelled matrix",
    "False": "FALSE",
    "None": "NULL",
    "True": "TRUE",
    "dict": "named list",
    "obs": "colData",
    "obsm": "reducedDims",
    "uns": "metadata",
}


def r_name(name: str) -> str:
    """Give an argument's name in R."""
    return _RENAMED.get(name, name.replace("_", "."))


def in_r_terms(text: str, arguments: Iterable[str]) -> str:
    """Reword a message or a help text for R. Quoted text is the user's, and stays as it is."""
    renamed = {name: r_name(name) for name in arguments}

    def reword(match: re.Match) -> str:
        word, before, after = match[0], text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
        # 'layer' and 'x' are also plain words.
        is_argument = word in renamed and ("_" in word or after == "=" or before == after == "`")
        return renamed[word] if is_argument else _TERMS.get(word, word)

    return re.sub(r"(?<!\w)'[^']*'|\w+", reword, text)
