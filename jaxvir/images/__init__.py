"""File to micrograph, and what is done to its pixels."""
