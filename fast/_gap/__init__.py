"""The one duality gap, and the best iterate by that measure."""
