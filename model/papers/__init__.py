"""The published detectors, rebuilt for comparison. Nothing that ships comes from here."""
