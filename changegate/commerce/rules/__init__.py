"""One file per rule. A module here that defines RULE is found by `registry`."""
