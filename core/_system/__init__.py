"""Dealings with the operating system: memory, files, progress bars and Ctrl-C."""
