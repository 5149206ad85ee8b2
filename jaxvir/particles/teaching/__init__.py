"""Extending a namer and a finder with a few marked particles, and without the data that they were fitted on."""
