"""The steps of the process, joining the outside systems to the rules."""
