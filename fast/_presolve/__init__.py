"""The transforms from a problem to the standard form. Each has its way back, and `_pipeline` composes them."""
