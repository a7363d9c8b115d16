"""Mistakes that have an HTTP status of their own. Any other `TaskfitError` is 422."""

from taskfit.errors import TaskfitError


class HttpError(TaskfitError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
