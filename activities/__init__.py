"""Thin shells around the library: unwrap, call, wrap."""
