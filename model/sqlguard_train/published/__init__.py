"""The published detectors, rebuilt. docs/published.md says how each was scaled down."""
