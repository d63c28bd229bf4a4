"""All of Numba. With NUMBA_DISABLE_JIT=1 it runs as plain Python, for a debugger or a coverage tool."""
