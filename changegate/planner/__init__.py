"""A language model that puts a plan into words and order. It decides nothing."""
