"""Numerical engines that methods share."""
