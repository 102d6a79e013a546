"""CSV, JSON, YAML and XML: values are read by a library, and found again in the text to be edited."""
