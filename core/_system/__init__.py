"""What the process gives: memory, files, progress and Ctrl-C."""
