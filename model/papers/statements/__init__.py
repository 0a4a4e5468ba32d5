"""The detectors of injected statements. docs/published.md says how each was scaled down."""
