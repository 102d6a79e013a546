"""Each examiner takes an Examination, claims what it has looked at, and adds what it found."""
