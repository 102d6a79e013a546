"""What the workflows ask a worker to do: a file for each step."""
