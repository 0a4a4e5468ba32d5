"""The edit model, which tells an input in a known statement from an application's own growth."""
