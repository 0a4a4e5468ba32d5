"""The live test: attacks on a faulty application that this package starts on loopback."""
