# Generated from the methods' declarations by `make generate`. Do not edit.
from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

import numpy
import pandas
from numpy.random import Generator

from .._container import Container
from ._project import project as project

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
    values: Literal['auto', 'counts', 'log', 'as_is'] = 'auto',
    rng: int | Generator | None = 0,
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
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    batch_key
        Column of `obs` that names the batches. Not needed where the members of a dict, or the
        modalities of a MuData with axis=1, are the batches.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    modality
        The modality to use, in a MuData with axis=0. By default the only one, or 'rna'.
    n_comps
        Number of components. By default 30, or the rank of the data if lower.
    n_genes
        Number of variable genes to select, unless a mask gives them.
    values
        What the input holds. 'counts' are normalised; 'log' values are not normalised again;
        'as_is' means no normalising, scaling or gene selection. 'auto' decides from the data.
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
    uns['integrate']['values']
        What the input was taken to hold.
    uns['integrate']['features']
        Positions of the features that were used.
    uns['integrate']['counted']
        Which features count towards a cell's total: all that are not constant.
    obs['integrate_empty']
        True for cells that gave the factors nothing to go on.
    uns['integrate']['n_features_in']
        Number of features in the input.
    uns['integrate']['feature_names_in']
        Their names, if they had any.
    uns['integrate']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['integrate']['seed']
        The seed that was used. As `rng`, it repeats the fit.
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
    values: Literal['auto', 'counts', 'log', 'as_is'] = 'auto',
    rng: int | Generator | None = 0,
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
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    batch_key
        Column of `obs` that names the batches. Not needed where the members of a dict, or the
        modalities of a MuData with axis=1, are the batches.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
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
    values
        What the input holds. 'counts' are normalised; 'log' values are not normalised again;
        'as_is' means no normalising, scaling or gene selection. 'auto' decides from the data.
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
    uns['inmf']['values']
        What the input was taken to hold.
    uns['inmf']['features']
        Positions of the features that were used.
    uns['inmf']['counted']
        Which features count towards a cell's total: all that are not constant.
    obs['inmf_empty']
        True for cells that gave the factors nothing to go on.
    uns['inmf']['n_features_in']
        Number of features in the input.
    uns['inmf']['feature_names_in']
        Their names, if they had any.
    uns['inmf']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['inmf']['seed']
        The seed that was used. As `rng`, it repeats the fit.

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
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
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
    uns['align']['n_features_in']
        Number of features in the input.
    uns['align']['feature_names_in']
        Their names, if they had any.
    uns['align']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['align']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Welch et al. (2019), Cell 177, 1873-1887.
    """

def pls(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    y: str | None = None,
    target: str | list[str] | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    algorithm: Literal['nipals', 'svd', 'simpls', 'biorthogonal'] = 'nipals',
    mode: Literal['regression', 'canonical', 'invariant', 'classic'] = 'regression',
    keep: int | list[int] | dict[str, int | list[int]] | None = None,
    tol: float = 1e-10,
    max_iter: int = 2000,
    scale: bool = True,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Find the directions in which two blocks covary most, and predict one from the other.

    Each component maximises ``cov(X w, Y q)`` over unit weights, soft-thresholded to `keep` features.
    'nipals' and 'simpls' give orthogonal scores. 'svd', also called PLS-C or co-inertia analysis,
    gives orthogonal weights. 'biorthogonal' rotates NIPALS so that both are, with the same predictions.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    y
        The modality to predict.
    target
        Columns of `obs` to predict, instead of `y`.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    algorithm
        The kind of PLS.
    mode
        For NIPALS. What the response loses after each component, as in mixOmics: its regression on
        x's scores, its regression on its own, nothing, or x's scores times its weights.
    keep
        How many features each component keeps: a number, a list with one for each component, or a
        dict of those by block. By default all.
    tol
        Stop when no block's weights move by more than this.
    max_iter
        Most iterations for each component.
    scale
        Scale each feature to unit variance. Features are always centred.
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
    uns['pls']['n_iter']
        Iterations for each component.
    uns['pls']['converged']
        Whether every component reached `tol`.
    uns['pls']['readouts']
        For each block: the `slopes` of the standardised response on its scores, its `weight` in a
        vote, and for classes their `centroids` and pooled `precision`.
    uns['pls']['vip']
        Variable importance in projection: features by components used.
    obsm['X_pls']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_pls']
        Each block's scores, on its modality.
    varm['pls']
        Each block's weights, on its modality: features by components.
    uns['pls']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['pls']['projections']
        What turns each standardised block into its scores.
    uns['pls']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['pls']['means']
        What was subtracted from each block: batches by features.
    uns['pls']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['pls']['feature_names']
        The features' names, for blocks that had any.
    uns['pls']['blocks']
        The blocks' names, without the response.
    uns['pls']['response']
        The name of the response block.
    uns['pls']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['pls']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Le Cao et al. (2008), Statistical Applications in Genetics and Molecular Biology 7, 35.
    Ergon (2002), Journal of Chemometrics 16, 368-373.
    """

def plsda(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    target: str,
    batch_key: str | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    distance: Literal['max', 'centroid', 'mahalanobis'] = 'max',
    repeated: bool = False,
    keep: int | list[int] | dict[str, int | list[int]] | None = None,
    tol: float = 1e-10,
    max_iter: int = 2000,
    scale: bool = True,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Tell classes apart by PLS regression on their indicators, selecting features with `keep`.

    With `batch_key`, the batches are studies, and features and classes are standardised within each
    (MINT). With `repeated` too, they are subjects, and only the variation within a subject is used.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    target
        The column of `obs` that holds the classes.
    batch_key
        Column of `obs` that names the batches. Not needed where the members of a dict, or the
        modalities of a MuData with axis=1, are the batches.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    distance
        How a block picks a class: by the largest predicted indicator, or by the nearest centroid of
        the scores, in Euclidean or Mahalanobis distance.
    repeated
        The batches are subjects, each measured in several classes.
    keep
        How many features each component keeps: a number, a list with one for each component, or a
        dict of those by block. By default all.
    tol
        Stop when no block's weights move by more than this.
    max_iter
        Most iterations for each component.
    scale
        Scale each feature to unit variance. Features are always centred.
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
    uns['plsda']['n_iter']
        Iterations for each component.
    uns['plsda']['converged']
        Whether every component reached `tol`.
    uns['plsda']['classes']
        The classes, sorted.
    uns['plsda']['readouts']
        For each block: the `slopes` of the standardised response on its scores, its `weight` in a
        vote, and for classes their `centroids` and pooled `precision`.
    uns['plsda']['vip']
        Variable importance in projection: features by components used.
    obsm['X_plsda']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_plsda']
        Each block's scores, on its modality.
    varm['plsda']
        Each block's weights, on its modality: features by components.
    uns['plsda']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['plsda']['projections']
        What turns each standardised block into its scores.
    uns['plsda']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['plsda']['means']
        What was subtracted from each block: batches by features.
    uns['plsda']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['plsda']['feature_names']
        The features' names, for blocks that had any.
    uns['plsda']['blocks']
        The blocks' names, without the response.
    uns['plsda']['response']
        The name of the response block.
    uns['plsda']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['plsda']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Le Cao et al. (2011), BMC Bioinformatics 12, 253. Rohart et al. (2017), BMC Bioinformatics 18, 128.
    """

def pcr(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    y: str | None = None,
    target: str | list[str] | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    scale: bool = True,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Regress the response on the leading principal components of x.

    The components ignore the response, so this is the baseline that PLS should beat.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    y
        The modality to predict.
    target
        Columns of `obs` to predict, instead of `y`.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    scale
        Scale each feature to unit variance. Features are always centred.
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
    uns['pcr']['readouts']
        For each block: the `slopes` of the standardised response on its scores, its `weight` in a
        vote, and for classes their `centroids` and pooled `precision`.
    uns['pcr']['vip']
        Variable importance in projection: features by components used.
    obsm['X_pcr']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_pcr']
        Each block's scores, on its modality.
    varm['pcr']
        Each block's weights, on its modality: features by components.
    uns['pcr']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['pcr']['projections']
        What turns each standardised block into its scores.
    uns['pcr']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['pcr']['means']
        What was subtracted from each block: batches by features.
    uns['pcr']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['pcr']['feature_names']
        The features' names, for blocks that had any.
    uns['pcr']['blocks']
        The blocks' names, without the response.
    uns['pcr']['response']
        The name of the response block.
    uns['pcr']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['pcr']['seed']
        The seed that was used. As `rng`, it repeats the fit.
    """

def cca(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    scale: bool = False,
    ridge: float | Literal['auto'] | dict[str, float | Literal['auto']] = 0.0,
    n_pcs: int | dict[str, int] | None = None,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Find the directions in which two blocks correlate most, as mixOmics' `rcc` does.

    Each pair of weights maximises ``cov(X a, Y b)`` at unit length in its block's regularised covariance.
    Blocks with about as many features as samples need `ridge` or `n_pcs`.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    scale
        Scale each feature to unit variance, which matters only with regularisation.
    ridge
        Added to the diagonal of each block's covariance: a number, or a dict by block. 'auto'
        instead shrinks correlations and variances by amounts estimated from the data.
    n_pcs
        First reduce each block to this many principal components: a number, or a dict by block.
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
    uns['cca']['singular_values']
        The regularised canonical correlations.
    uns['cca']['correlations']
        The correlation of the two blocks' scores, for each component.
    uns['cca']['ridges']
        Each block's ridge, or with 'auto' the shrinkage of its correlations.
    obsm['X_cca']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_cca']
        Each block's scores, on its modality.
    varm['cca']
        Each block's weights, on its modality: features by components.
    uns['cca']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['cca']['projections']
        What turns each standardised block into its scores.
    uns['cca']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['cca']['means']
        What was subtracted from each block: batches by features.
    uns['cca']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['cca']['feature_names']
        The features' names, for blocks that had any.
    uns['cca']['blocks']
        The blocks' names, without the response.
    uns['cca']['response']
        The name of the response block.
    uns['cca']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['cca']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Gonzalez et al. (2008), Journal of Statistical Software 23, 12.
    """

def mcca(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    batch_key: str | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    scale: bool = False,
    values: Literal['auto', 'counts', 'log', 'as_is'] = 'auto',
    n_genes: int = 2000,
    ridge: float | Literal['auto'] | dict[str, float | Literal['auto']] = 0.0,
    n_pcs: int | dict[str, int] | None = None,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Find what several views, or several batches, have in common.

    On views it maximises the sum of the covariances between all pairs of scores, under one constraint on the
    sum of their regularised variances (SUMCOR), then rescales each block. Two views give `cca`.

    With `batch_key`, a dict or a MuData with axis=1, it is Seurat's CCA: genes are the shared axis, each batch's
    genes and then each cell are standardised, and the cells' scores are the leading eigenvectors of
    the products between batches. That result does not project new cells.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    batch_key
        Column of `obs` that names the batches. Not needed where the members of a dict, or the
        modalities of a MuData with axis=1, are the batches.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    scale
        Views: scale each feature to unit variance, which matters only with regularisation.
    values
        Batches only. What the input holds. 'counts' are normalised; 'log' values are not normalised
        again; 'as_is' means no normalising, scaling or gene selection. 'auto' decides from the
        data.
    n_genes
        Batches: number of variable genes to select, unless a mask gives them.
    ridge
        Added to the diagonal of each block's covariance: a number, or a dict by block. 'auto'
        instead shrinks correlations and variances by amounts estimated from the data.
    n_pcs
        First reduce each block to this many principal components: a number, or a dict by block.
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
    uns['mcca']['eigenvalues']
        The eigenvalue of each component. These are not correlations.
    uns['mcca']['correlations']
        Views: components by blocks by blocks, the correlations of the scores.
    uns['mcca']['values']
        Batches: what the input was taken to hold.
    uns['mcca']['ridges']
        Each block's ridge, or with 'auto' the shrinkage of its correlations.
    obsm['X_mcca']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_mcca']
        Each block's scores, on its modality.
    varm['mcca']
        Each block's weights, on its modality: features by components.
    uns['mcca']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['mcca']['projections']
        What turns each standardised block into its scores.
    uns['mcca']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['mcca']['means']
        What was subtracted from each block: batches by features.
    uns['mcca']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['mcca']['feature_names']
        The features' names, for blocks that had any.
    uns['mcca']['blocks']
        The blocks' names, without the response.
    uns['mcca']['response']
        The name of the response block.
    uns['mcca']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['mcca']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Kettenring (1971), Biometrika 58, 433-451. Butler et al. (2018), Nature Biotechnology 36, 411-420.
    """

def mcia(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    weighting: Literal['inertia', 'lambda1', 'uniform'] = 'inertia',
    keep: int | list[int] | dict[str, int | list[int]] | None = None,
    tol: float = 1e-10,
    max_iter: int = 2000,
    scale: bool = True,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Find joint scores that covary with every block, as ade4's `mcoa` does.

    Each component maximises the sum over blocks of ``cov(X_i a_i, v)^2``, for unit weights a and joint
    scores v of unit variance. Without `keep`, each block's weights are orthogonal, and so are the joint scores.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    weighting
        Divide each block by the root of its total variance, of its largest eigenvalue, or by 1.
    keep
        How many features each component keeps: a number, a list with one for each component, or a
        dict of those by block. By default all.
    tol
        Stop when no block's weights move by more than this.
    max_iter
        Most iterations for each component.
    scale
        Scale each feature to unit variance. Features are always centred.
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
    uns['mcia']['squared_covariances']
        Blocks by components: the terms of the objective.
    uns['mcia']['n_iter']
        Iterations for each component.
    uns['mcia']['converged']
        Whether every component reached `tol`.
    obsm['X_mcia']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_mcia']
        Each block's scores, on its modality.
    varm['mcia']
        Each block's weights, on its modality: features by components.
    uns['mcia']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['mcia']['projections']
        What turns each standardised block into its scores.
    uns['mcia']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['mcia']['means']
        What was subtracted from each block: batches by features.
    uns['mcia']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['mcia']['feature_names']
        The features' names, for blocks that had any.
    uns['mcia']['blocks']
        The blocks' names, without the response.
    uns['mcia']['response']
        The name of the response block.
    uns['mcia']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['mcia']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Meng et al. (2014), BMC Bioinformatics 15, 162.
    """

def gcca(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    y: str | None = None,
    target: str | list[str] | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    scheme: Literal['horst', 'factorial', 'centroid'] = 'horst',
    tau: float | Literal['auto'] | dict[str, float | Literal['auto']] = 1.0,
    sparsity: float | dict[str, float] | None = None,
    mode: Literal['regression', 'canonical', 'invariant', 'classic'] = 'regression',
    scale_blocks: bool = False,
    ddof: int = 1,
    design: float | pandas.DataFrame = 1.0,
    init: dict[str, numpy.ndarray] | None = None,
    keep: int | list[int] | dict[str, int | list[int]] | None = None,
    tol: float = 1e-10,
    max_iter: int = 2000,
    scale: bool = True,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Find scores that covary between the blocks that a design links: RGCCA, SGCCA and block PLS.

    Each component maximises the sum of ``design[i, j] g(cov(X_i a_i, X_j a_j))``, subject to
    ``tau |a_i|^2 + (1 - tau) var(X_i a_i) = 1``. The defaults are mixOmics' `block.pls`, which predicts
    `y` if there is one. RGCCA's are ``scheme='factorial', scale_blocks=True, ddof=0``.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    y
        The modality to predict.
    target
        Columns of `obs` to predict, instead of `y`.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    scheme
        g: the identity (horst), the square (factorial) or the absolute value (centroid).
    tau
        From 0, for correlation, to 1, for covariance; or 'auto' to estimate it. Also a dict by
        block.
    sparsity
        Instead of `keep`, bound the weights' L1 norm by this times the root of the number of
        features.
    mode
        What the response loses after each component, as in mixOmics: its regression on x's scores,
        its regression on its own, nothing, or x's scores times its weights.
    scale_blocks
        Divide each block by the root of its total variance.
    ddof
        Variances are divided by the number of samples less this.
    design
        The link between any two blocks of x, or a DataFrame of links by block. Links to the
        response are 1 unless it gives them.
    init
        Weights to start from: features by components for every block, the response included. Blocks
        are then updated in this order. A sparse fit can have several local optima, and this chooses
        among them.
    keep
        How many features each component keeps: a number, a list with one for each component, or a
        dict of those by block. By default all.
    tol
        Stop when no block's weights move by more than this.
    max_iter
        Most iterations for each component.
    scale
        Scale each feature to unit variance. Features are always centred.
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
    uns['gcca']['taus']
        Each block's tau, for each component.
    uns['gcca']['n_iter']
        Iterations for each component.
    uns['gcca']['converged']
        Whether every component reached `tol`.
    uns['gcca']['readouts']
        For each block: the `slopes` of the standardised response on its scores, its `weight` in a
        vote, and for classes their `centroids` and pooled `precision`.
    uns['gcca']['vip']
        Variable importance in projection: features by components used.
    obsm['X_gcca']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_gcca']
        Each block's scores, on its modality.
    varm['gcca']
        Each block's weights, on its modality: features by components.
    uns['gcca']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['gcca']['projections']
        What turns each standardised block into its scores.
    uns['gcca']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['gcca']['means']
        What was subtracted from each block: batches by features.
    uns['gcca']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['gcca']['feature_names']
        The features' names, for blocks that had any.
    uns['gcca']['blocks']
        The blocks' names, without the response.
    uns['gcca']['response']
        The name of the response block.
    uns['gcca']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['gcca']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Tenenhaus and Tenenhaus (2011), Psychometrika 76, 257-284. Tenenhaus et al. (2014), Biostatistics 15, 569-583.
    """

def diablo(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    target: str,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    design: float | pandas.DataFrame = 0.1,
    combine: Literal['weighted_vote', 'majority_vote', 'average'] = 'weighted_vote',
    init: dict[str, numpy.ndarray] | None = None,
    keep: int | list[int] | dict[str, int | list[int]] | None = None,
    tol: float = 1e-10,
    max_iter: int = 2000,
    distance: Literal['max', 'centroid', 'mahalanobis'] = 'centroid',
    scale: bool = True,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Select features that tell classes apart and covary across blocks, as mixOmics' `block.splsda` does.

    It is sparse `gcca` with the classes' indicators as one more block. Each block that is present picks a
    class for a new sample, with a say that is the mean correlation of its scores with those of the classes.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    target
        The column of `obs` that holds the classes.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    design
        The link between any two blocks of x, or a DataFrame of links by block. Links to the
        response are 1 unless it gives them.
    combine
        How the blocks decide: by their say; by one vote each, with ties going by say; or by the
        weighted average of their indicators or squared distances.
    init
        Weights to start from: features by components for every block, the response included. Blocks
        are then updated in this order. A sparse fit can have several local optima, and this chooses
        among them.
    keep
        How many features each component keeps: a number, a list with one for each component, or a
        dict of those by block. By default all.
    tol
        Stop when no block's weights move by more than this.
    max_iter
        Most iterations for each component.
    distance
        How a block picks a class: by the largest predicted indicator, or by the nearest centroid of
        the scores, in Euclidean or Mahalanobis distance.
    scale
        Scale each feature to unit variance. Features are always centred.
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
    uns['diablo']['n_iter']
        Iterations for each component.
    uns['diablo']['converged']
        Whether every component reached `tol`.
    uns['diablo']['classes']
        The classes, sorted.
    uns['diablo']['readouts']
        For each block: the `slopes` of the standardised response on its scores, its `weight` in a
        vote, and for classes their `centroids` and pooled `precision`.
    uns['diablo']['vip']
        Variable importance in projection: features by components used.
    obsm['X_diablo']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_diablo']
        Each block's scores, on its modality.
    varm['diablo']
        Each block's weights, on its modality: features by components.
    uns['diablo']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['diablo']['projections']
        What turns each standardised block into its scores.
    uns['diablo']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['diablo']['means']
        What was subtracted from each block: batches by features.
    uns['diablo']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['diablo']['feature_names']
        The features' names, for blocks that had any.
    uns['diablo']['blocks']
        The blocks' names, without the response.
    uns['diablo']['response']
        The name of the response block.
    uns['diablo']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['diablo']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Singh et al. (2019), Bioinformatics 35, 3055-3062.
    """

def smbpls(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    y: str | None = None,
    target: str | list[str] | None = None,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    lam: float | dict[str, float] = 0.3,
    sample_share: float = 1.0,
    tol: float = 1e-10,
    max_iter: int = 2000,
    scale: bool = True,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Find modules: a few features of every block that covary with a few of the response, in some of the samples.

    Each module maximises ``cov(sum_i b_i X_i w_i, Y q)`` over its samples, less L1 penalties on the unit
    weights w and q, for unit block weights b. Its signal is then removed from its samples and features.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    y
        The modality to predict.
    target
        Columns of `obs` to predict, instead of `y`.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    lam
        The L1 penalty, as a share of the block's largest gradient without it: one number for all
        blocks and the response, or a dict by block.
    sample_share
        The share of the samples that each module holds.
    tol
        Stop when no block's weights move by more than this.
    max_iter
        Most iterations for each module.
    scale
        Scale each feature to unit variance. Features are always centred.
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
    obsm['X_smbpls_members']
        Samples by modules: 1 where a module holds a sample.
    uns['smbpls']['history']
        The objective at each iteration, by module number.
    uns['smbpls']['converged']
        Whether every module reached `tol`.
    uns['smbpls']['readouts']
        For each block: the `slopes` of the standardised response on its scores, its `weight` in a
        vote, and for classes their `centroids` and pooled `precision`.
    uns['smbpls']['vip']
        Variable importance in projection: features by components used.
    obsm['X_smbpls']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_smbpls']
        Each block's scores, on its modality.
    varm['smbpls']
        Each block's weights, on its modality: features by components.
    uns['smbpls']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['smbpls']['projections']
        What turns each standardised block into its scores.
    uns['smbpls']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['smbpls']['means']
        What was subtracted from each block: batches by features.
    uns['smbpls']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['smbpls']['feature_names']
        The features' names, for blocks that had any.
    uns['smbpls']['blocks']
        The blocks' names, without the response.
    uns['smbpls']['response']
        The name of the response block.
    uns['smbpls']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['smbpls']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Li et al. (2012), Bioinformatics 28, 2458-2466.
    """

def mvda(
    data: _Data,
    *,
    x: str | list[str] | None = None,
    target: str,
    layer: str | Mapping[str, str | None] | None = None,
    mask_var: str | Sequence[str] | Sequence[bool] | numpy.ndarray | Mapping[str, object] | None = 'auto',
    n_comps: int = 2,
    distance: Literal['max', 'centroid', 'mahalanobis'] = 'mahalanobis',
    ridge: float | Literal['auto'] | dict[str, float | Literal['auto']] = 0.0,
    n_pcs: int | dict[str, int] | None = None,
    scale: bool = True,
    rng: int | Generator | None = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> _Data | None:
    """Project every view into one space in which the classes lie apart, within and across views.

    It maximises the scatter between classes over the scatter within them, counting each view of a sample
    as a point. One view gives Fisher's linear discriminant. There are fewer components than classes, and
    blocks with about as many features as samples need `ridge` or `n_pcs`.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a dict of AnnData. Its X is not changed.
    x
        The modality or modalities to fit. By default all but the response.
    target
        The column of `obs` that holds the classes.
    layer
        The layer to read instead of X, or a dict by modality.
    mask_var
        The features to use: a column of `var`, a mask, a list of names, or None for all; or a dict
        by modality. 'auto' takes `var['highly_variable']` if it is there, and otherwise leaves it
        to the method.
    n_comps
        Number of components.
    distance
        How a block picks a class: by the largest predicted indicator, or by the nearest centroid of
        the scores, in Euclidean or Mahalanobis distance.
    ridge
        Added to the diagonal of each block's covariance: a number, or a dict by block. 'auto'
        instead shrinks correlations and variances by amounts estimated from the data.
    n_pcs
        First reduce each block to this many principal components: a number, or a dict by block.
    scale
        Scale each feature to unit variance. Features are always centred.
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
    uns['mvda']['ridges']
        Each block's ridge, or with 'auto' the shrinkage of its correlations.
    uns['mvda']['classes']
        The classes, sorted.
    uns['mvda']['readouts']
        For each block: the `slopes` of the standardised response on its scores, its `weight` in a
        vote, and for classes their `centroids` and pooled `precision`.
    uns['mvda']['vip']
        Variable importance in projection: features by components used.
    obsm['X_mvda']
        Joint scores: samples by components. By default the mean over blocks.
    obsm['X_mvda']
        Each block's scores, on its modality.
    varm['mvda']
        Each block's weights, on its modality: features by components.
    uns['mvda']['explained_variance']
        The share of each block's variance along each of its scores.
    uns['mvda']['projections']
        What turns each standardised block into its scores.
    uns['mvda']['mixture']
        Blocks by components: their weights in the joint scores.
    uns['mvda']['means']
        What was subtracted from each block: batches by features.
    uns['mvda']['scales']
        What it was then multiplied by. Zero for features that were not used.
    uns['mvda']['feature_names']
        The features' names, for blocks that had any.
    uns['mvda']['blocks']
        The blocks' names, without the response.
    uns['mvda']['response']
        The name of the response block.
    uns['mvda']['batches']
        Batch labels as text, sorted. Results for each batch follow this order.
    uns['mvda']['seed']
        The seed that was used. As `rng`, it repeats the fit.

    References
    ----------
    Kan et al. (2012), Computer Vision - ECCV 2012, Lecture Notes in Computer Science 7572.
    """
