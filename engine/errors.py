"""The errors that are shown to people, and finding an error inside task groups."""


class UserError(Exception):
    """Something that the person can fix. Its text names the cause in one line, and is shown with no traceback."""


class Unclear(UserError):
    """Words that could not be read. Other words may do."""


class Ambiguous(Unclear):
    """`word`, as typed, has several readings. Each of `options` can take its place."""

    def __init__(self, question: str, word: str, options: list[str]) -> None:
        super().__init__(question)
        self.word, self.options = word, options


def unwrapped(error: BaseException) -> BaseException:
    """The first real error, without the group that each task group on its way put around it."""
    return unwrapped(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
