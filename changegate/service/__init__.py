"""What the doors call: every operation on a change, with its permission check."""
