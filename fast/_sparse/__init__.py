"""The route for a sparse dictionary, which is never made into an array."""
