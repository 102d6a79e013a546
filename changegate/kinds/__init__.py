"""The kinds of change. Each owns its intake, evidence, assessment, drafting and follow-through."""
