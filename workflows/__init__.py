"""The process itself. Deterministic."""
