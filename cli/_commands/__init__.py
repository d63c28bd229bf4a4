"""One module for each command, with `configure` for its arguments and `run`."""
