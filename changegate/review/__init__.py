"""What both kinds of change share: severity, posture, plan, digests. No I/O."""
