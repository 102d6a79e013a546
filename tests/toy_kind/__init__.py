"""A third kind of change, whole in this folder: a new version, which the file VERSION must hold."""
