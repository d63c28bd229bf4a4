"""Check a solver on generated problems, and report what fails and why."""
