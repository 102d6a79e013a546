"""The account of a change and its wording, for every door."""
