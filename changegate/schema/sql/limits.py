"""Bounds the work on other people's SQL. Work is counted, not timed, so a verdict is the same anywhere."""

MAX_CHARACTERS = 1_000_000  # of one text; DataHub cuts stored SQL at about this length
PARSING_STEPS = 4  # for each character
MAX_COLUMNS = 20_000  # of one select list or FROM clause; no database allows as many
MAX_QUERY_STEPS = 5_000_000
MAX_CHANGE_STEPS = 60_000_000


class OverLimit(Exception):
    """Its message completes "It was not examined, because …"."""


class Budget:
    """A step is about the work of looking at one column while a name is bound."""

    def __init__(
        self,
        limit: int = MAX_CHANGE_STEPS,
        what: str = "the SQL of all consumers",
        within: "Budget | None" = None,
    ) -> None:
        self._limit, self._what, self._within = limit, what, within
        self.spent = 0

    def for_query(self) -> "Budget":
        return Budget(MAX_QUERY_STEPS, "its SQL", self)

    def spend(self, steps: int) -> None:
        self.spent += steps
        if self.spent > self._limit:
            raise OverLimit(f"{self._what} takes more than the limit of {self._limit:,} steps to follow")
        if self._within:
            self._within.spend(steps)

    def columns(self, number: int) -> None:
        if number > MAX_COLUMNS:
            raise OverLimit(f"a `*` in its SQL stands for more than the limit of {MAX_COLUMNS:,} columns")
        self.spend(number + 1)
