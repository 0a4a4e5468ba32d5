"""The benchmarks that need a server or the command. `docs/performance.md` gives their results."""
