"""Factorization as projection: the PLS and CCA family."""
