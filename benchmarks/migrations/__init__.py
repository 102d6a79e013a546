"""Judges each migration of a folder against those before it, and compares that with what PostgreSQL does."""
