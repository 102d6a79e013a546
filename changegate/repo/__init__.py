"""Git repositories and their own commands."""
