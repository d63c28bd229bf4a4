"""The rank rule, which `formulate` and `solve` both start from."""
