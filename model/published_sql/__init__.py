"""Builds validation and test sets of ordinary statements from public repositories."""
