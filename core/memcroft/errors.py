"""Every error that Memcroft raises, the same in process and over HTTP.

MemcroftError
├── InvalidRequestError         400
│   ├── TooLargeError           413
│   └── VectorLengthError       400
├── AuthenticationError         401
├── AccessDeniedError           403
├── NotFoundError               404
├── ConflictError               409
├── ConfigurationError          500, or 409 if only this call needs what is missing
│   └── MissingExtraError       500
└── UnavailableError            503
    ├── ThrottledError          429
    ├── DeadlineError           503
    └── ModelError              503

None is a RuntimeError, which agent frameworks swallow or mask.
"""

from __future__ import annotations

from typing import Any, ClassVar


class MemcroftError(Exception):
    """The base of every Memcroft error. `details` holds what a program may want to act on."""

    status: int = 500
    code: ClassVar[str] = "internal"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class InvalidRequestError(MemcroftError, ValueError):
    """The call is malformed. Nothing was written."""

    status = 400
    code = "invalid-request"


class TooLargeError(InvalidRequestError):
    """The call is past a stated limit. Nothing was written."""

    status = 413
    code = "too-large"


class VectorLengthError(InvalidRequestError):
    """A vector does not fit the space. `details` has `expected` and `given`."""

    code = "vector-length"


class AuthenticationError(MemcroftError):
    """The credential is missing, unknown, expired or revoked."""

    status = 401
    code = "authentication"


class AccessDeniedError(MemcroftError):
    """The credential is good, but not for this space or this operation."""

    status = 403
    code = "access-denied"


class NotFoundError(MemcroftError):
    """What the call names does not exist."""

    status = 404
    code = "not-found"


class ConflictError(MemcroftError):
    """An expected version is out of date, or a key was used before for other content."""

    status = 409
    code = "conflict"


class ConfigurationError(MemcroftError):
    """The store or its environment is set up wrongly. Retrying will not help."""

    code = "configuration"

    @classmethod
    def of_call(cls, message: str) -> ConfigurationError:
        """The call asks for what the store is not set up to do, which is no failure of the server's."""
        error = cls(message)
        error.status = 409
        return error


class MissingExtraError(ConfigurationError, ImportError):
    """An optional dependency is not installed."""

    code = "missing-extra"

    @classmethod
    def naming(cls, extra: str, purpose: str) -> MissingExtraError:
        return cls(
            f"{purpose} needs Memcroft's '{extra}' extra. "
            f'In a clone of Memcroft, run: pip install ".[{extra}]"'
        )


class UnavailableError(MemcroftError):
    """The store did not answer. A write may have happened; sending it again with the same keys is safe."""

    status = 503
    code = "unavailable"


class ThrottledError(UnavailableError):
    """Too many requests. `details` may have `retry_after`, in seconds."""

    status = 429
    code = "throttled"


class DeadlineError(UnavailableError, TimeoutError):
    """The call ran out of time."""

    code = "deadline"


class ModelError(UnavailableError):
    """An embedding, extraction or reranking model failed or refused. The message holds no memory text."""

    code = "model"


def to_problem(error: MemcroftError) -> dict[str, Any]:
    """The error as an RFC 9457 problem document."""
    return {
        "type": f"urn:memcroft:{error.code}",
        "title": error.code.replace("-", " ").capitalize(),
        "status": error.status,
        "detail": str(error),
        "details": error.details,
    }


def from_problem(problem: dict[str, Any]) -> MemcroftError:
    """The error that a problem document stands for."""
    kinds = [MemcroftError]
    for kind in kinds:
        if problem.get("type") == f"urn:memcroft:{kind.code}":
            return kind(str(problem.get("detail")), **problem.get("details", {}))
        kinds.extend(kind.__subclasses__())
    return MemcroftError(str(problem.get("detail")))
