# Generated from the methods' declarations by `make generate`. Do not edit.
from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

import numpy
from numpy.random import Generator

from .._container import Container

_Data = TypeVar("_Data", bound=Container)

def integrate(
    data: _Data,
    *,
    batch_key: str | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    modality: str | None = None,
    n_comps: int | None = None,
    n_genes: int = 2000,
    rng: int | Generator | None = 0,
    values: Literal['auto', 'counts', 'log', 'as_is'] = 'auto',
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Embed the cells of several batches together, from raw counts or log values.

    Counts are log-normalised and variable genes selected. One set of gene loadings is fitted to the
    variation within batches, so that no component is spent on the differences between them. The
    scores are then aligned as `align` does, which corrects only where batches share cells and the
    offset exceeds noise. Batches with no cell type in common cannot be told from a batch effect.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData with one for each batch. Its X is not changed.
    batch_key
        Column of `obs` that names the batches. Not needed where the members of a dict, or the
        modalities of a MuData with axis=1, are the batches.
    layer
        The layer to read instead of X.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all. 'auto'
        takes `var['highly_variable']` if it is there, and otherwise lets the method select.
    modality
        The modality to use, in a MuData with axis=0. By default the only one, or 'rna'.
    n_comps
        Number of components. By default 30, or the rank of the data if lower.
    n_genes
        Number of variable genes to select, unless a mask gives them.
    rng
        Seed, or a generator to draw one from. None gives a fresh seed.
    values
        What the input holds. 'counts' are normalised; 'log' values are not normalised again;
        'as_is' means no normalising, scaling or gene selection. 'auto' decides from the data.
    key_added
        The key for the results, in every slot. By default the method's name.
    copy
        Write to a copy and return it, instead of changing `data`.

    Returns
    -------
    None
        Or the copy, with `copy=True`. These are written:
    obsm['X_integrate']
        The corrected embedding: cells by components.
    varm['integrate']
        Orthonormal gene loadings, zero for genes that were not used.
    uns['integrate']['variance']
        Variance within batches along each component, before alignment.
    uns['integrate']['ceilings']
        Where each used gene's log values were capped.
    uns['integrate']['scales']
        What each used gene was then multiplied by.
    uns['integrate']['means']
        Each used gene's mean after that, over all cells.
    uns['integrate']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['integrate']['n_features_in']
        Number of features in the input.
    uns['integrate']['feature_names_in']
        Their names, if they had any.
    uns['integrate']['seed']
        The seed that was used. As `rng`, it repeats the fit.
    uns['integrate']['values']
        What the input was taken to hold.
    uns['integrate']['features']
        Positions of the features that were used.
    uns['integrate']['counted']
        Which features count towards a cell's total: all that are not constant.
    obs['integrate_empty']
        True for cells that gave the factors nothing to go on.
    """

def inmf(
    data: _Data,
    *,
    batch_key: str | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    modality: str | None = None,
    n_comps: int = 20,
    lam: float = 5.0,
    solver: Literal['fast', 'exact'] = 'fast',
    tol: float | None = None,
    max_iter: int | None = None,
    var_threshold: float = 0.1,
    n_genes: int | None = None,
    combine: Literal['union', 'intersection'] = 'union',
    w_init: numpy.ndarray | None = None,
    v_init: dict[str, numpy.ndarray] | None = None,
    rng: int | Generator | None = 0,
    values: Literal['auto', 'counts', 'log', 'as_is'] = 'auto',
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Factorize batches into shared and batch-specific gene programmes, as LIGER does.

    Minimises the sum over batches of ``|X_i - H_i (W + V_i)'|^2 + lam |H_i V_i'|^2``, with every
    factor non-negative. Counts are divided by each cell's total, genes that vary more than Poisson
    noise are selected, and each is scaled within its batch without centring. The scores H are not
    yet aligned: follow with `align`.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData with one for each batch. Its X is not changed.
    batch_key
        Column of `obs` that names the batches. Not needed where the members of a dict, or the
        modalities of a MuData with axis=1, are the batches.
    layer
        The layer to read instead of X.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all. 'auto'
        takes `var['highly_variable']` if it is there, and otherwise lets the method select.
    modality
        The modality to use, in a MuData with axis=0. By default the only one, or 'rna'.
    n_comps
        Number of factors.
    lam
        Penalty on the batch-specific part. Higher values mix batches more.
    solver
        'fast' takes extrapolated steps in single precision and sorts the factors by size. 'exact'
        solves every step to rounding in double precision, and follows LIGER from the same start.
    tol
        Stop when the objective falls by less than this share per iteration. By default 3e-5 for the
        fast solver, and 0 for the exact one.
    max_iter
        Most iterations. By default 300 for the fast solver, and LIGER's 30 for the exact one.
    var_threshold
        Select genes whose variance exceeds Poisson noise by 10 to this power. For counts only.
    n_genes
        Select this many genes in each batch instead. For log values, the number in all, by default
        2000.
    combine
        How to join the batches' selections.
    w_init
        W to start from, with a row for every feature or for every feature used.
    v_init
        V to start from, by batch label, shaped like `w_init`. Zero by default.
    rng
        Seed, or a generator to draw one from. None gives a fresh seed.
    values
        What the input holds. 'counts' are normalised; 'log' values are not normalised again;
        'as_is' means no normalising, scaling or gene selection. 'auto' decides from the data.
    key_added
        The key for the results, in every slot. By default the method's name.
    copy
        Write to a copy and return it, instead of changing `data`.

    Returns
    -------
    None
        Or the copy, with `copy=True`. These are written:
    obsm['X_inmf']
        H: cells by factors.
    varm['inmf']
        W: genes by factors, zero for genes that were not used.
    uns['inmf']['batch_loadings']
        V: batches by used genes by factors.
    uns['inmf']['scales']
        What each used gene was multiplied by, in each batch.
    uns['inmf']['objective']
        The final value of the objective.
    uns['inmf']['history']
        The objective at each iteration.
    uns['inmf']['n_iter']
        Number of iterations.
    uns['inmf']['converged']
        Whether `tol` was reached.
    uns['inmf']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['inmf']['n_features_in']
        Number of features in the input.
    uns['inmf']['feature_names_in']
        Their names, if they had any.
    uns['inmf']['seed']
        The seed that was used. As `rng`, it repeats the fit.
    uns['inmf']['values']
        What the input was taken to hold.
    uns['inmf']['features']
        Positions of the features that were used.
    uns['inmf']['counted']
        Which features count towards a cell's total: all that are not constant.
    obs['inmf_empty']
        True for cells that gave the factors nothing to go on.

    References
    ----------
    Welch et al. (2019), Cell 177, 1873-1887.
    """

def align(
    data: _Data,
    *,
    batch_key: str | None = None,
    use_rep: str,
    modality: str | None = None,
    method: Literal['anchored', 'quantile', 'centroid'] = 'anchored',
    lam: float = 1.0,
    reference: str | None = None,
    n_quantiles: int = 50,
    n_neighbors: int = 20,
    min_cells: int = 20,
    center: bool = False,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Remove what is left of the batch effect from an embedding, such as iNMF's or a PCA.

    'anchored' is the alignment of `integrate`: it shifts and scales each batch to match its mutual
    nearest neighbours, then removes the offsets that remain within small clusters, as far as the
    evidence goes. 'quantile' and 'centroid' are LIGER's quantile normalisation and centroid
    alignment. Both group cells by factor; on a signed embedding each sign counts as a factor.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData with one for each batch. Its X is not changed.
    batch_key
        Column of `obs` that names the batches. Not needed where the members of a dict, or the
        modalities of a MuData with axis=1, are the batches.
    use_rep
        The entry of `obsm` to read.
    modality
        The modality to use, in a MuData with axis=0. By default the only one, or 'rna'.
    method
        The alignment.
    lam
        Centroid: ridge penalty on the batch offsets.
    reference
        Quantile: the batch to map onto. By default the largest.
    n_quantiles
        Quantile: number of intervals in each map.
    n_neighbors
        Quantile: neighbours that vote on a cell's cluster; 1 for no vote.
    min_cells
        Quantile: a smaller cluster is left as it is.
    center
        Quantile: centre the factors before grouping cells by them.
    rng
        Seed, or a generator to draw one from. None gives a fresh seed.
    key_added
        The key for the results, in every slot. By default the method's name.
    copy
        Write to a copy and return it, instead of changing `data`.

    Returns
    -------
    None
        Or the copy, with `copy=True`. These are written:
    obsm['X_align']
        The aligned embedding.
    obs['align_cluster']
        Quantile: each cell's cluster, from 1; -1 if it has none.
    uns['align']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['align']['n_features_in']
        Number of features in the input.
    uns['align']['feature_names_in']
        Their names, if they had any.
    uns['align']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Welch et al. (2019), Cell 177, 1873-1887.
    """
