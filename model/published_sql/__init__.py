"""Builds a test set of ordinary statements from public repositories."""
