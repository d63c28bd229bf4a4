"""Problems and results in words, and in a notebook."""
