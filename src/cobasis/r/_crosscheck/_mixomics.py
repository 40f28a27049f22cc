"""Judging a fit of views by mixOmics' fit of the same model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._model import Classifier, Views
from ...models import DIABLO, GCCA
from ._mixomics_fit import Solution, design, fit_mixomics
from ._stored import Stored
from ._table import TOLERANCE, agreement, errors, judged, overlap, report


def check_mixomics(stored: Stored) -> pd.DataFrame:
    """Compare every block and component."""
    theirs, peer = fit_mixomics(stored)
    refit, seconds = stored.refit()
    ours = _as_stored(stored, refit)
    judge = _Judge(stored, refit, design(stored), ours.loadings)
    rows = judge.compare(ours, theirs)
    parted = rows["verdict"] == "differs"
    if parted.any() and isinstance(refit, GCCA | DIABLO) and judge.is_optimum(ours) and judge.is_optimum(theirs):
        # Later components come from differently deflated blocks, so only the first to part can be ranked.
        first = rows.loc[rows.loc[parted, "component"].idxmin()]
        as_good = first["objective"] >= first["peer_objective"] * (1 - TOLERANCE)
        rows.loc[parted, "verdict"] = "other optimum" if as_good else "worse optimum"
    return report(rows, seconds, peer)


@dataclass(frozen=True)
class _Judge:
    """Compares solutions of a stored fit's problem."""

    stored: Stored
    refit: Any
    design: np.ndarray
    written_loadings: dict[str, np.ndarray]

    def compare(self, ours: Solution, theirs: Solution) -> pd.DataFrame:
        """Make a row for each block and component."""
        blocks = {name: self._block(name, ours, theirs) for name in self.stored.input.blocks}
        return pd.concat(blocks, names=["block"]).reset_index(level="block").reset_index(drop=True)

    def is_optimum(self, solution: Solution) -> bool:
        """Tell whether our solver, started from a solution's weights, gives all of that solution back."""
        try:
            model, _ = self.stored.refit(init=solution.loadings)
        except ValueError:  # weights that are zero or not finite
            return False
        found = Solution(model.block_scores_, model.loadings_, model.scores_, _predictions(model, self.stored.input))
        return bool((self.compare(found, solution)["verdict"] == "agrees").all())

    def _block(self, name: str, ours: Solution, theirs: Solution) -> pd.DataFrame:
        model, used = self.stored.model, self.stored.input.blocks[name].mask
        tolerance, signs = max(TOLERANCE, 100 * getattr(model, "tol", 0)), _signs(ours.loadings, theirs.loadings)
        loadings, peer_loadings = ours.loadings[name], theirs.loadings[name] * signs
        measures = agreement("loading", loadings, peer_loadings, used) | {
            "selected_overlap": overlap(loadings != 0, peer_loadings != 0),
            "objective": self._objective(ours),
            "peer_objective": self._objective(theirs),
        }
        failures: dict[str, Any] = {"loadings": measures["loading_error"] > tolerance}
        if self.stored.is_written(name):
            measures |= agreement("score", ours.scores[name], theirs.scores[name] * signs)
            failures["scores"] = measures["score_error"] > tolerance
        if name != model.response_:
            failures["joint scores"] = errors(ours.joint, theirs.joint * signs) > tolerance
        if name in theirs.predictions:
            predicted, expected = ours.predictions[name], theirs.predictions[name]
            last = np.where(np.arange(model.n_comps) == model.n_comps - 1, 1, np.nan)
            if isinstance(model, Classifier):  # mixOmics leaves a tied vote open
                measures["class_agreement"] = last * np.mean((predicted == expected)[~np.isnan(expected)])
                failures["predictions"] = measures["class_agreement"] < 1
            else:
                measures["prediction_error"] = last * errors(predicted, expected).max()
                failures["predictions"] = measures["prediction_error"] > tolerance
        return judged(measures, failures | {"copy in uns": self._copies_differ(name), "input": self._has_changed(name)})

    def _objective(self, solution: Solution) -> np.ndarray:
        """Sum the covariances of the blocks' scores, each pair weighted by its link."""
        scores = np.array([solution.scores[name] for name in self.stored.input.blocks])
        return np.einsum("ij,ink,jnk->k", np.triu(self.design), scores, scores) / (scores.shape[1] - 1)

    def _copies_differ(self, name: str) -> np.ndarray:
        """Compare varm with the loadings that `cobasis.get` reads."""
        written, recorded = self.written_loadings, self.stored.model.loadings_
        return errors(written[name], recorded[name] * _signs(written, recorded)) > TOLERANCE

    def _has_changed(self, name: str) -> bool:
        """Notice changes to the input that centring, scaling or sparsity would hide."""
        then, now = self.stored.model, self.refit
        scales = then.scales_[name]
        same_means = np.allclose(then.means_[name] * scales, now.means_[name] * scales, rtol=1e-9)
        return not (same_means and np.allclose(scales, now.scales_[name], rtol=1e-9, atol=0))


def _as_stored(stored: Stored, refit: Any) -> Solution:
    """Take the scores and loadings from obsm and varm, and predict with the model in `uns`."""
    model, shape, scores, loadings = stored.model, refit.scores_.shape, {}, {}
    for name in filter(stored.is_written, stored.input.blocks):
        scores[name] = stored.written("block_scores", shape, name)
        loadings[name] = stored.written("loadings", model.loadings_[name].shape, name)
    if (name := model.response_) is not None and name not in scores:
        # A response from `obs` has its loadings in `uns`, and its scores nowhere.
        scores[name] = refit.block_scores_[name] * _signs(loadings, refit.loadings_)
        loadings[name] = model.loadings_[name] * _signs(loadings, model.loadings_)
    joint = stored.written("scores", shape)
    if model.scores_ is None:  # a dict of views has no place for them
        joint = model.joint_scores(scores)
    return Solution(scores, loadings, joint, _predictions(model, stored.input))


def _predictions(model: Any, views: Views) -> dict[str, np.ndarray]:
    """Predict the samples as if they were new."""
    if model.response_ is None:
        return {}
    blocks = {name: views.blocks[name] for name in views.predictors}
    scores = {name: model.project_block(name, x, np.arange(x.matrix.n_columns)) for name, x in blocks.items()}
    predictions = {}
    for name, given in ({name: {name: own} for name, own in scores.items()} | {model.response_: scores}).items():
        values, codes = model.predict_scores(given, views.first.matrix.batches)
        predictions[name] = values[:, views.blocks[model.response_].mask] if codes is None else codes
    return predictions


def _signs(loadings: dict[str, np.ndarray], others: dict[str, np.ndarray]) -> np.ndarray:
    """Find each component's sign. It is arbitrary, but the same in every block, for scores and loadings."""
    return np.where(sum(np.nan_to_num(own * others[name]).sum(axis=0) for name, own in loadings.items()) < 0, -1, 1)
