"""When a dictionary allows recovery, and the paper's claims."""
