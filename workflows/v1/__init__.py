"""The workflow of release 0.1.0. It is frozen, so that its open runs finish and its histories replay."""
