"""The exceptions of the package."""

import numpy as np


class Error(Exception):
    """A failure in the engine."""


class EngineError(Error):
    """The engine could not start, has died, or is closed."""


class OutOfMemoryError(Error, MemoryError):
    """The device, the host or the disk has no room. The message says which budget to raise."""


class MissingFileError(Error, FileNotFoundError):
    """A file is not there."""


class UnsupportedError(Error, NotImplementedError, TypeError):
    """Something that the engine lacks."""


class LinAlgError(Error, np.linalg.LinAlgError):  # type: ignore[misc, unused-ignore]
    """A matrix does not suit a factorisation."""


BY_KIND: dict[str, type[Error]] = {"memory": OutOfMemoryError, "missing": MissingFileError, "singular": LinAlgError, "unsupported": UnsupportedError}
