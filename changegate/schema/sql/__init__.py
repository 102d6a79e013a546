"""What a change of shape does to one piece of SQL."""
