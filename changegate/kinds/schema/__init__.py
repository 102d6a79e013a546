"""Schema changes: from migrations and pull requests to their evidence and their fix."""
