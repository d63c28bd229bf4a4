"""Problems for the checks: generated to a specification, transformed, and made smaller."""
