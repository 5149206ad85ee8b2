"""Labelled sets, their splits and their Grain pipelines."""
