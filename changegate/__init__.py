"""changegate: price and schema changes, traced, approved and fixed."""
