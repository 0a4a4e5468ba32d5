"""Detectors of faulty Python code: the published recurrent ones, beside the command's data-flow analysis."""
