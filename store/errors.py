"""One family of errors. Each says whose fault it was, and each edge maps the family once."""


class DriftlogError(Exception):
    """A refusal whose message names the cause. `status` is the HTTP status that fits."""

    status = 500

    def __reduce__(self) -> tuple[object, ...]:
        """It passes between the daemon and its workers, and a subclass may take other arguments than its message."""
        return Exception.__new__, (type(self), *self.args), vars(self)


class BadRequestError(DriftlogError):
    status = 400


class UnauthenticatedError(DriftlogError):
    status = 401


class ForbiddenError(DriftlogError):
    status = 403


class NotFoundError(DriftlogError):
    status = 404


class StalledError(DriftlogError):
    status = 408


class ConflictError(DriftlogError):
    status = 409


class PrunedError(DriftlogError):
    status = 410


class RenamedError(PrunedError):
    """A stack was addressed by a name that it no longer has."""

    def __init__(self, name: str, current: str) -> None:
        super().__init__(
            f"the stack {name} was renamed to {current}. Use the new name in --stack, in watch entries and in the"
            " backend block, and then run `terraform init -reconfigure`"
        )
        self.current = current


class TooLargeError(DriftlogError):
    status = 413


class UnreadableError(DriftlogError):
    """A file is not what it was sent as."""

    status = 422


class ThrottledError(DriftlogError):
    status = 429


class DamagedError(DriftlogError):
    """Stored data fails its own checks."""


class MissingBlobError(DamagedError):
    """It is damage unless a prune has just erased it, which `again_if_pruned` finds out."""

    def __init__(self, name: bytes) -> None:
        super().__init__(f"blob {name.hex()} is missing")
        self.name = name


class UnavailableError(DriftlogError):
    """Trying again later may work."""

    status = 503


class SetupError(DriftlogError):
    """A setting, key or database that the operator must correct."""
