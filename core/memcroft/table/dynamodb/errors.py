"""What DynamoDB's failures mean. AWS's own messages can quote an item, so none is passed on."""

from __future__ import annotations

from typing import Any

from memcroft.errors import (
    ConfigurationError,
    InvalidRequestError,
    ThrottledError,
    TooLargeError,
    UnavailableError,
)
from memcroft.runtime import aws
from memcroft.table.port import ContendedError

_CONTENDED = {"ConditionalCheckFailed", "TransactionConflict"}
_THROTTLED = {"ThrottlingError", "ProvisionedThroughputExceeded", "RequestLimitExceeded"}
_STARTING = ("backfilling vector index", "does not have the specified index")


class MissingTableError(ConfigurationError):
    """The table does not exist, or is still being created."""


class DeniedError(ConfigurationError):
    """IAM refused the call, as it also does for some seconds after a policy has come to allow it."""


class IndexStartingError(UnavailableError):
    """An index cannot be searched yet."""


class InUseError(UnavailableError):
    """The table exists already, or is being changed."""


def is_passing(error: Any) -> bool:
    return _is_throttling(error) or aws.error_code(error) == "TransactionInProgressException"


def least_pause(error: Any) -> float:
    """A partition's allowance is by the second, so the retries of a throttled call must span one."""
    return 0.35 if _is_throttling(error) else 0.0


def throttled(table: str) -> ThrottledError:
    return ThrottledError(
        f"DynamoDB is throttling table '{table}'. Try again shortly; if it lasts, check the table's quotas."
    )


def translate(error: Exception, table: str, operation: str, client: Any) -> Exception:
    code, text, reasons = aws.error_code(error), aws.error_text(error), _reasons(error)
    if setup := aws.setup_error(error):
        return setup
    if code == "ValidationException" or "ValidationError" in reasons:
        if any(sign in text for sign in _STARTING):
            return IndexStartingError(
                f"An index of table '{table}' is still starting. Try again in a minute."
            )
        if "size" in text.lower() and "exceed" in text.lower():
            return TooLargeError(f"DynamoDB refused {operation} on table '{table}' as too large.")
        return InvalidRequestError(f"DynamoDB refused {operation} on table '{table}' as invalid.")
    if code.removesuffix("Exception") in _CONTENDED or reasons & _CONTENDED:
        return ContendedError()
    if code in aws.THROTTLING_CODES or reasons & _THROTTLED:
        return throttled(table)
    if code in ("ResourceNotFoundException", "TableNotFoundException"):
        return MissingTableError(
            f"There is no DynamoDB table '{table}' in {client.meta.region_name}. Check the name and the "
            "region, or create it with `cdk deploy` or `memcroft init`."
        )
    if code == "ResourceInUseException":
        return InUseError(f"Table '{table}' is being created or changed. Try again in a minute.")
    if code in ("AccessDeniedException", "AccessDenied"):
        if "KMS" in text:
            return DeniedError(
                f"AWS denied the use of the KMS key of table '{table}'. Check that the key is enabled, and "
                "allow kms:Decrypt on it. In a stack, name it in the encryption_key setting."
            )
        return DeniedError(
            f"AWS denied {operation} on table '{table}'. Allow {_actions(operation)} on the table and its "
            "indexes (table/NAME/index/*) in the caller's IAM policy."
        )
    if isinstance(error, aws.NETWORK_ERRORS):
        host = getattr(error, "kwargs", {}).get("endpoint_url") or client.meta.endpoint_url
        apart = (
            " Searches go to a host of their own, which a VPC must reach too."
            if operation == "SearchVectors"
            else ""
        )
        return UnavailableError(
            f"DynamoDB did not answer at {host} ({type(error).__name__}). "
            f"Check the network, the region and AWS_ENDPOINT_URL.{apart}"
        )
    return UnavailableError(
        f"DynamoDB failed {operation} on table '{table}' ({code or type(error).__name__}). Try again."
    )


def _is_throttling(error: Any) -> bool:
    reasons = _reasons(error)
    return aws.error_code(error) in aws.THROTTLING_CODES or (bool(reasons) and reasons <= _THROTTLED)


def _actions(operation: str) -> str:
    if operation == "TransactWriteItems":
        return "dynamodb:PutItem and dynamodb:DeleteItem"
    return f"dynamodb:{operation}"


def _reasons(error: Any) -> set[str]:
    reasons = (getattr(error, "response", None) or {}).get("CancellationReasons", [])
    return {reason.get("Code", "None") for reason in reasons} - {"None"}
