"""Every limit and stated period. docs/limits.md lists them, and a test holds the two equal."""

KB = 1024
MB = 1024 * KB

# Lambda takes and gives 6 MB, and may carry a body as base64.
REQUEST_BYTES = 4_500_000
PAGE_BYTES = 3 * MB
BATCH = 100
PAGE = 1000

MESSAGE_BYTES = 3 * MB
TEXT_BYTES = 100 * KB
MESSAGE_TURNS = 8
QUERY_BYTES = 100 * KB
NOTE_PAYLOAD_BYTES = 256 * KB
METADATA_BYTES = 32 * KB
METADATA_DEPTH = 64
NAME_BYTES = 512
SCOPE_BYTES = 4 * KB
SCOPE_DEPTH = 32
CATEGORIES = 32
CATEGORY_BYTES = 128
CATEGORIES_IN_SCOPE = 2000
VECTOR_LENGTH = 4096
SOURCES = 8
FACTS_FROM_SOURCE = 32
QUOTE_CHARS = 500
MESSAGE_ACTIONS = 64
# Of its arguments, and of its result.
ACTION_CHARS = 500
PROFILE_FIELDS = 50
FIELD_VALUES = 30
VALUE_CHARS = 300

HITS = 1000
EMBEDDED_QUERY_CHARS = 4000
# What recall uses of the conversation before its query.
CONVERSATION_MESSAGES = 6
CONVERSATION_MESSAGE_CHARS = 2000
ALSO_SPACES = 4
LINE_CHARS = 1000
REDACTED_CHARS = 10_000
KNOWN_SECRETS = 32
# No secret is longer, not even a private key.
SECRET_CHARS = 8000
# What recall reads to rank exactly when the index's answer may have been cut short.
EXACT_MEMORIES = 1000
EXACT_ROWS = 10_000

# After such a pause, a session goes on with a new conversation.
CONVERSATION_PAUSE_HOURS = 4
INDEX_LAG_SECONDS = 10
RECEIPT_DAYS = 30
KEY_CACHE_SECONDS = 5
SETTINGS_CACHE_SECONDS = 60


class Limits:
    """The limits that an integration has to keep within.

    - `NAME_BYTES`: the longest name of a space or a session, in bytes of UTF-8.
    - `NOTE_PAYLOAD_BYTES`: the largest payload of a note.
    - `SCOPE_BYTES`, `SCOPE_DEPTH`: the longest scope, and its most levels.
    - `HITS`: the largest `limit` of a recall.
    - `IDS`: the most ids in a filter, and the most messages that one `remove_messages` takes.
    - `ALSO_SPACES`: the most spaces in a recall's `also`.
    - `CONVERSATION_MESSAGES`: how many messages of its `conversation` a recall uses.
    """

    NAME_BYTES = NAME_BYTES
    NOTE_PAYLOAD_BYTES = NOTE_PAYLOAD_BYTES
    SCOPE_BYTES = SCOPE_BYTES
    SCOPE_DEPTH = SCOPE_DEPTH
    HITS = HITS
    IDS = PAGE
    ALSO_SPACES = ALSO_SPACES
    CONVERSATION_MESSAGES = CONVERSATION_MESSAGES
