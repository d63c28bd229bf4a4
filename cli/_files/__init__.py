"""Read arrays and labels from files. The rules are in docs/files.md, and what they leave ambiguous is refused."""
