"""Finding secrets in text, and editing every text that a message or a note holds.

Its modules are imported at first use, so that a client of the API does not pay for them.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from memcroft.runtime.process import no_fork

T = TypeVar("T", str, dict[str, Any])


def mask_secrets(text: str) -> str:
    """The text with the name of its kind in place of each secret, as a store masks or redacts it.

    Args:
        text: Any text, such as a line for your own logs.

    Example:
        >>> mask_secrets("my password is Tr0ub4dor&3")
        'my password is [redacted password]'
    """
    return masked(text, ())


def masked(value: T, fingerprints: Sequence[str]) -> T:
    """A text or a JSON object with its secrets masked, those with these fingerprints too."""
    with no_fork:
        from memcroft.secrets import masking

    if isinstance(value, str):
        return masking.masked(value, fingerprints)
    return dict(masking.Masker(fingerprints).value(value))
