"""The methods for the standard form, and the choice among them."""
