"""The gate's rules: who may send which signal, when, and the signatures that prove it."""
