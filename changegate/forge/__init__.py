"""GitHub and Gitea."""
