"""Finding secrets in text, and editing every text that a message or a note holds.

Its modules are imported at first use, so that a cold start does not pay for them.
"""

from memcroft.runtime.process import no_fork


def masked(text: str) -> str:
    """The text with the name of its kind in place of each secret."""
    with no_fork:
        from memcroft.secrets import masking

    return masking.masked(text)
