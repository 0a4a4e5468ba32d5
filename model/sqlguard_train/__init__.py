"""Trains and evaluates the statement model, through the Rust normaliser."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
