"""The operator's changegate.yaml and the local state folder."""
