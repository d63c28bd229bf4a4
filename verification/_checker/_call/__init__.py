"""Call a solver: in this process, in one of its own, or as a program. Nothing here judges an answer."""
