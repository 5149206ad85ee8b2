"""The local page on which a person checks particles, corrects them and teaches a model."""
