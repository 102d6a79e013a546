"""Price and stock changes: from a shop's deliveries to their evidence and their fix."""
