"""The live test: sqlmap against a faulty application that this package starts on loopback."""
