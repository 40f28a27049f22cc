"""Random containers cross to the other language and back, and nothing changes."""

import datetime

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from mudata import MuData
from scipy import sparse

import cobasis as cb
from r_helpers import assert_identical, r

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore:.*names are not unique")]
# Shrinking takes minutes here, since every example is a trip through R.
slow = settings(max_examples=25, suppress_health_check=list(HealthCheck), phases=[Phase.generate])

NUMBERS = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64"]
text = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=4) | st.sampled_from(
    ["NA", "CD4/CD8", "Müller", '"); stop("', "`x`", "X", "names", "raw"]
)
keys = text.filter(bool)
moments = st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1))


def entries(n, elements):
    return st.lists(st.none() | elements, min_size=n, max_size=n)


def typed(n, elements, *dtypes):
    return st.builds(pd.Series, entries(n, elements), dtype=st.sampled_from(dtypes))


@st.composite
def categories(draw, n):
    levels = draw(
        st.lists(text, unique=True, max_size=4)
        | st.lists(st.integers(-9, 9), unique=True, min_size=1, max_size=4)
        | st.sampled_from([[True, False], [0.5, 1e-9], pd.interval_range(0.1, 1.0, 3)])
    )
    codes = draw(st.lists(st.integers(-1, len(levels) - 1), min_size=n, max_size=n))
    return pd.Series(pd.Categorical.from_codes(codes, levels if len(levels) else ["unused"], draw(st.booleans())))


def columns(n):
    return st.one_of(
        arrays.arrays(st.sampled_from([*NUMBERS, "float16", "complex64", "M8[ns]", "m8[ns]"]), n).map(pd.Series),
        typed(n, st.integers(0, 127), "Int8", "Int32", "Int64", "UInt16", "Float32", "Float64", object),
        typed(n, st.integers(0, 2**64 - 1), "UInt64"),
        typed(n, st.booleans(), "boolean", object),
        typed(n, text, "string", object, pd.Series(["a"]).dtype),
        typed(n, moments, "M8[us]", "M8[ns]", "M8[s]"),
        typed(n, moments, "M8[us]").map(lambda x: x.dt.tz_localize("UTC").dt.tz_convert("America/New_York")),
        typed(n, moments, "M8[us]").map(lambda x: x.dt.to_period("M")),
        typed(n, st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)), object),
        typed(n, st.floats(), "Sparse[float64]"),
        typed(n, st.integers(0, 9) | text | st.lists(text, max_size=2), object),
        categories(n),
    )


@st.composite
def frames(draw, index):
    content = draw(st.dictionaries(keys, columns(len(index)), max_size=3))
    return pd.DataFrame(content, pd.RangeIndex(len(index))).set_axis(index)


@st.composite
def matrices(draw, shape):
    dtype = np.dtype(draw(st.sampled_from(NUMBERS)))
    elements = st.integers(0, 2**53) if dtype.kind in "iu" and dtype.itemsize == 8 else None
    dense = draw(arrays.arrays(dtype, shape, elements=elements))
    forms = [np.ascontiguousarray, np.asfortranarray, sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array]
    return draw(st.sampled_from(forms))(dense)


indexes = st.sampled_from(
    [
        pd.RangeIndex(2),
        pd.Index(["a", "b"], name="gene"),
        pd.Index(["a", "a"]),
        pd.Index([7, 3]),
        pd.MultiIndex.from_arrays([["a", "a"], [1, 2]], names=["block", None]),
    ]
)
shapes = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=2)
leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    text,
    st.binary(max_size=3),
    moments,
    arrays.arrays(st.sampled_from([*NUMBERS, "complex128"]), shapes).flatmap(lambda x: st.sampled_from([x, x[()]])),
    st.builds(np.array, st.lists(text, min_size=1, max_size=3), st.sampled_from([str, object, "T"])),
    indexes.flatmap(frames),
    columns(2),
    categories(2).map(lambda x: x.array),
    matrices((2, 3)),
    st.just(np.rec.fromarrays([np.array(["a", "b"], object), np.float32([1, 2])], names=["0", "CD4/CD8"])),
)
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(keys, inner, max_size=3)
        | st.dictionaries(st.integers(0, 9), inner, max_size=2)
    ),
    max_leaves=5,
)


def names(n, unique=False):
    return st.builds(
        pd.Index, st.lists(keys, min_size=n, max_size=n, unique=unique), name=st.sampled_from([None, "id"])
    )


def some(strategy):
    return st.dictionaries(keys, strategy, max_size=2)


@st.composite
def anndatas(draw, obs_names=None):
    n, p = draw(st.integers(1, 4)) if obs_names is None else len(obs_names), draw(st.integers(1, 3))
    obs_names, var_names = draw(names(n)) if obs_names is None else obs_names, draw(names(p))
    data = AnnData(
        draw(st.none() | matrices((n, p))),
        draw(frames(obs_names)),
        draw(frames(var_names)),
        uns=draw(some(values)),
        layers=draw(some(matrices((n, p)))),
        obsm=draw(some(matrices((n, 2)) | frames(obs_names) | arrays.arrays("f4", (n, 2, 2)))),
        varm=draw(some(matrices((p, 2)) | frames(var_names))),
        obsp=draw(some(matrices((n, n)))),
        varp=draw(some(matrices((p, p)))),
    )
    if draw(st.booleans()):
        data.raw = AnnData(draw(matrices((n, 2))), data.obs[[]], draw(frames(draw(names(2)))))
    return data


@st.composite
def mudatas(draw, same_samples):
    samples = draw(names(4, unique=True)).rename(None)
    chosen = st.permutations(range(4)) if same_samples else st.lists(st.integers(0, 3), min_size=1, unique=True)
    pieces = {name: draw(anndatas(samples[draw(chosen)])) for name in ["rna", "CD4/CD8"][: draw(st.integers(1, 2))]}
    data = MuData({name: AnnData(obs=x.obs[[]], var=x.var[[]]) for name, x in pieces.items()}, axis=0)
    for name, piece in pieces.items():
        data.mod[name] = piece
    data.obs, data.var = draw(frames(data.obs_names)), draw(frames(data.var_names))
    data.uns = draw(some(values))
    for slot, shape in {"obsm": (data.n_obs, 2), "varm": (data.n_vars, 2), "obsp": (data.n_obs,) * 2}.items():
        getattr(data, slot).update(draw(some(matrices(shape))))
    return data


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(values)
@example(pd.Series([1, 2**64 - 3], dtype="u8"))
def test_any_value_of_uns(value):
    from cobasis._exchange import Place, from_r, to_r
    from cobasis.r._session import evaluate

    there = Place()
    back = Place(given=there.notes)
    assert_identical(from_r(evaluate("identity", to_r(value, there)), back), value)
    assert (there.losses, back.losses, back.notes) == ([], [], {})


@slow
@given(anndatas())
def test_anndata(data):
    assert_identical(cb.r.from_sce(cb.r.to_sce(data)), data)


@settings(slow, max_examples=12)
@given(mudatas(same_samples=True))
def test_mudata_as_alternative_experiments(data):
    assert_identical(cb.r.from_sce(cb.r.to_sce(data)), data)


@settings(slow, max_examples=12)
@given(mudatas(same_samples=False))
def test_mudata_as_multi_assay_experiment(data):
    assert_identical(cb.r.from_mae(cb.r.to_mae(data)), data)


@pytest.mark.parametrize("seed", range(25))
def test_single_cell_experiment(seed):
    sce = r("set.seed(seed); random_experiment()", seed=seed)
    r("assert_identical(back, sce)", back=cb.r.to_sce(cb.r.from_sce(sce)), sce=sce)


def test_missing_scalars():
    missing = "list(a = NA, b = NA_integer_, c = NA_real_, d = NA_character_, e = .Date(NA_real_))"
    sce = r(f"SingleCellExperiment(metadata = {missing})")
    r("assert_identical(back, sce)", back=cb.r.to_sce(cb.r.from_sce(sce)), sce=sce)


@pytest.mark.parametrize("seed", range(10))
def test_multi_assay_experiment(seed):
    mae = r("set.seed(seed); random_multi_assay()", seed=seed)
    r("assert_identical(back, mae)", back=cb.r.to_mae(cb.r.from_mae(mae)), mae=mae)
