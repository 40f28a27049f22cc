"""Batch integration."""
