"""What each release wrote. Every later one must open it, so it is added to and never rewritten."""
