"""The local Temporal server and the local catalog."""
