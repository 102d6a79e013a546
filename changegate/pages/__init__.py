"""Fetching the surfaces that are URLs."""
