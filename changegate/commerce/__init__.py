"""Formats, rules and fixes for a price or stock change. No I/O."""
