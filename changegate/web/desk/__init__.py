"""The review desk: server-drawn pages over the service. It holds no rules."""
