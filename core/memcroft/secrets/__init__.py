"""Finding secrets in text, and editing every text that a message or a note holds.

Its modules are imported at first use, so that a cold start does not pay for them.
"""

from typing import Any

from memcroft.runtime.process import no_fork


def mask_secrets(text: str) -> str:
    """The text with the name of its kind in place of each secret, as a store masks or redacts it.

    Args:
        text: Any text, such as a line for your own logs.

    Example:
        >>> mask_secrets("my password is Tr0ub4dor&3")
        'my password is [redacted password]'
    """
    with no_fork:
        from memcroft.secrets import masking

    return masking.masked(text)


def mask_members(members: dict[str, Any]) -> dict[str, Any]:
    """A JSON object with the secrets in all of its texts masked."""
    with no_fork:
        from memcroft.secrets import masking

    return dict(masking.Masker().value(members))
