"""The alignments, on embeddings with planted batch effects."""

import numpy as np
import pytest

import cobasis as cb
from helpers import assert_close, same_neighbours


def blobs(types_by_batch, effect=1.0, size=200):
    """Signed clusters. A batch is shifted as a whole, and each of its types by some more."""
    rng = np.random.default_rng(0)
    centres, cells, types, batches = rng.normal(0, 4, (6, 10)), [], [], []
    for batch, present in enumerate(types_by_batch):
        shift = rng.normal(0, 1.5 * effect, 10)
        for kind in present:
            cells.append(centres[kind] + shift + rng.normal(0, 0.5 * effect, 10) + rng.normal(size=(size, 10)))
            types, batches = types + [kind] * size, batches + [batch] * size
    return np.vstack(cells), np.array(types), np.array(batches)


@pytest.mark.parametrize(("method", "at_most"), [("anchored", 0.53), ("quantile", 0.8), ("centroid", 0.8)])
def test_batches_mix_and_types_stay_apart(method, at_most):
    cells, types, batches = blobs([range(4), range(4)])
    aligned = cb.models.Align(method=method).fit_transform(cells, batch=batches)
    assert same_neighbours(cells, batches).mean() > 0.95
    assert same_neighbours(aligned, batches).mean() < at_most
    assert same_neighbours(aligned, types).mean() > 0.97


def test_one_shared_type_is_enough_and_private_types_stay_private():
    cells, types, batches = blobs([[0, 1, 2], [2, 3, 4]])
    aligned = cb.models.Align().fit_transform(cells, batch=batches)
    assert same_neighbours(aligned, batches)[types == 2].mean() < 0.56
    assert same_neighbours(aligned, types).mean() > 0.99


def test_without_a_batch_effect_little_moves():
    cells, _, batches = blobs([range(4)] * 3, effect=0)
    aligned = cb.models.Align().fit_transform(cells, batch=batches)
    assert (aligned - cells).std() < 0.15  # the noise within a type is 1
    np.testing.assert_array_equal(cb.models.Align().fit_transform(cells), cells)


@pytest.mark.parametrize("method", ["anchored", "quantile"])
def test_units_do_not_matter(method):
    cells, _, batches = blobs([range(3), range(3)])
    align = cb.models.Align(method=method)
    for unit in (1e-30, 1e30):
        assert_close(align.fit_transform(cells * unit, batch=batches) / unit, align.fit_transform(cells, batch=batches))


def test_reference_is_checked():
    cells, _, batches = blobs([[0], [0]])
    assert cb.models.Align(method="quantile", reference=1).fit(cells, batch=batches).clusters_.min() >= 1
    with pytest.raises(KeyError, match="'7' is not in the batches"):
        cb.models.Align(method="quantile", reference=7).fit(cells, batch=batches)
    with pytest.raises(ValueError, match="not 'centroid'"):
        cb.models.Align(method="centroid", reference=1).fit(cells, batch=batches)
