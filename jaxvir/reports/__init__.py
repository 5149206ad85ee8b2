"""Overlays, figures and self-contained HTML pages."""
