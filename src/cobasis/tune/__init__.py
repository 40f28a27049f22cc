"""Choosing parameters and estimating performance, by resampling that cannot leak."""

from ._validation import Evaluation, PermutationTest, Search, evaluate, permutation_test, search, stability

__all__ = ["Evaluation", "PermutationTest", "Search", "evaluate", "permutation_test", "search", "stability"]
