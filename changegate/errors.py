"""The errors that a person is meant to read."""


class ChangegateError(Exception):
    """Names its cause and its remedy; the doors show both, with no traceback."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause.rstrip('.')}. {self.remedy}" if self.remedy else self.cause


class BadInput(ChangegateError):
    """A file, setting or request is wrong. Trying again cannot help."""


class NotFound(BadInput):
    """What was asked for does not exist."""


class Forbidden(ChangegateError):
    """The caller may not do this."""


class Unavailable(ChangegateError):
    """An outside system did not answer. Trying again may help."""


class Refused(ChangegateError):
    """An outside system answered no. A person has to act first."""
