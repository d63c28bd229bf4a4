"""Verdicts on a problem with further terms, complex data or a large sparse D."""
