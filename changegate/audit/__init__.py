"""Exports a change's record, and verifies one."""
