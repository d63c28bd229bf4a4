"""`bgsc verify`: our own solvers against one another, and the verdicts on the paper's claims."""
