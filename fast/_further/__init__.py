"""The further terms for a dense D, where no reduction leads to the plain problem."""
