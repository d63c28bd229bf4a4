"""The ways from a batch of signals, through the methods, to its answer."""
