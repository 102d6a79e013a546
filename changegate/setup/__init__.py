"""Getting an installation going: `init`, `doctor` and the examples."""
