"""The nouns, and the names and payloads of signals and queries."""
