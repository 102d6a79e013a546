"""Migration readers, SQL impact and fixes. No I/O."""
