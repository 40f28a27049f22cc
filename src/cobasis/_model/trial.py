"""One split of the samples: fitted on one part, a component at a time, and predicting the other."""

from collections.abc import Sequence

import numpy as np

from .._solve.deflation import Component, calibration
from .._solve.tables import Incomplete
from .predictor import Predictor
from .readout import Prediction, Readout
from .sequential import Keep, SequentialMethod
from .view_method import ViewMethod
from .views import Views

#: Predictions settle long before the weights do, and some sparse fits never settle.
_TOL, _MAX_ITER = 1e-4, 100


class Trial:
    """Everything is learnt from `train`: which features vary, their scaling, their selection and the classifier.

    The candidates for a component share the earlier components, and each other's matrix products.
    """

    def __init__(self, model: ViewMethod, train: Views, test: Views) -> None:
        self._model = model = model.checked()
        model._begin(train)
        self._problem, self._batches = model.problem(train), test.first.matrix.batches
        self._tests = [
            model.new_table(name, test.blocks[name], features, features)
            for name, features in zip(train.predictors, self._problem.features, strict=False)
        ]
        if isinstance(model, SequentialMethod):
            model.tol, model.max_iter = max(model.tol, _TOL), min(model.max_iter, _MAX_ITER)
            self._extraction = model.extraction(self._problem)
        else:
            self._solution = model._solve(self._problem)
        self._accepted: list[Component] = []
        self._proposed: tuple[Sequence[Keep], Component] | None = None

    def predict(self, earlier: Sequence[Keep], candidates: Sequence[Keep]) -> Prediction:
        """Predict with the `earlier` components and one more, for each candidate. `earlier` may only grow.

        A method without a response gives its blocks' scores instead: candidates, samples, components, blocks.
        """
        for keep in earlier[len(self._accepted) :]:
            if self._proposed is None or keep not in self._proposed[0]:
                self._proposed = [keep], self._propose([keep])
            self._accepted.append(self._proposed[1].candidate(self._proposed[0].index(keep)))
            self._proposed = None
            if isinstance(self._model, SequentialMethod):
                self._extraction.accept(self._accepted[-1])
        self._proposed = candidates, self._propose(candidates)
        components = [*self._accepted, self._proposed[1]]

        scores = [_stacked(columns) for columns in zip(*(c.scores for c in components), strict=True)]
        held_out = [self._held_out(j, components, scores[j]) for j in range(len(self._tests))]
        if not (isinstance(self._model, Predictor) and self._problem.has_response):
            return Prediction(np.nan_to_num(np.stack(held_out, axis=-1)))
        response = scores[-1] if len(scores) > len(held_out) > 1 else None
        readouts = [
            Readout.of(scores[j], response, self._problem, self._skips_missing(j)) for j in range(len(held_out))
        ]
        return self._model.predict_candidates(readouts, held_out, self._batches)

    def _held_out(self, j: int, components: list[Component], scores: np.ndarray) -> np.ndarray:
        test = self._tests[j]
        if self._skips_missing(j):
            trained, found = (
                _stacked([t.dot(c.weights[j]) for c in components]) for t in (self._problem.tables[j], test)
            )
            found = found @ calibration(scores, trained)
        else:
            found = _stacked([test.dot(c.projections[j]) for c in components])
        if isinstance(test, Incomplete):
            found[:, ~test.observed.any(axis=1)] = np.nan
        return found

    def _skips_missing(self, j: int) -> bool:
        return isinstance(self._model, SequentialMethod) and self._extraction.skips_missing(j)

    def _propose(self, candidates: Sequence[Keep]) -> Component:
        if isinstance(self._model, SequentialMethod):
            return self._model.propose(self._problem, self._extraction, candidates)
        column = [len(self._accepted)]
        weights, scores, projections = (
            [x[:, column] for x in arrays if x is not None] for arrays in self._solution[:3]
        )
        return Component(weights, scores, projections, 0, True)


def _stacked(components: Sequence[np.ndarray]) -> np.ndarray:
    """Turn components of samples by one or all candidates into candidates by samples by components."""
    return np.stack(np.broadcast_arrays(*(scores.T for scores in components)), axis=-1)
