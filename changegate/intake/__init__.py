"""From stored deliveries to opened changes."""
