"""The exceptions. python/binding/module.cpp raises them by name."""

__all__ = ["DeviceError", "Error", "Interrupted", "PipelineError", "SampleError", "WorkerError"]

TRACEBACK = "Traceback of your code (most recent call last):"


class Error(RuntimeError):
    """The base of Stoker's errors. Raised as itself for a misuse of the interface."""

    def __init__(self, message: str = "") -> None:
        # C++ escapes the line breaks in a message, so restore those of the traceback.
        head, title, lines = message.partition(f"\\x0a{TRACEBACK}")
        super().__init__(head + (title + lines).replace("\\x0a", "\n"))


class PipelineError(Error, ValueError):
    """The pipeline, the options or a saved state is wrong, or names data that is not there."""


class SampleError(Error):
    """A sample cannot be read or decoded, or does not fit its batch."""

    index: int
    """The sample's index in the whole source, as `Loader.key` takes it."""

    def __init__(self, message: str, index: int = -1) -> None:
        super().__init__(message)
        self.index = index


class WorkerError(Error):
    """Workers cannot start, or one sample keeps taking them down."""


class NoLengthError(Error, TypeError):
    """A stream was asked for its length. `list` and frameworks expect a TypeError from `len`."""


class DeviceError(Error):
    """The GPU is missing, unusable or out of memory."""


class Interrupted(Error):  # noqa: N818
    """The option `interrupt` ended a wait. Nothing is lost: the wait can be started again."""
