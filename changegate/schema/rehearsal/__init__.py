"""The parts of a rehearsal that need no server: what to send it, and what its answers mean."""
