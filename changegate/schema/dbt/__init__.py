"""Edits to a dbt project that follow a rename."""
