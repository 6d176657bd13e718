"""Limits of size and count, which docs/configuration.md lists."""

MB = 1024 * 1024

MESSAGE_CHARACTERS = 200_000
IMPORTED_MESSAGE_CHARACTERS = 2_000_000
QUERY_CHARACTERS = 1000
REPORT_CHARACTERS = 2000
OPEN_REPORTS = 20  # of one reply
LIST_RESULTS = 1000

NOTE_CHARACTERS = 500
NOTES = 1000  # of one user in one project
QUOTE_CHARACTERS = 1000
INSTRUCTION_CHARACTERS = 4000

BODY_BYTES = 4 * MB
CHAT_BYTES = 48 * MB  # a chat request or a frame, where files are base64
JSON_VALUES = 1_000_000
IMPORT_BYTES = 100 * MB
REQUESTS_PER_SOCKET = 256

KEYS = 100  # of one user
KEY_NAME_CHARACTERS = 100
END_USERS = 1_000_000  # of one owner
END_USER_CHARACTERS = 128
# Of an OpenAI client's request.
CLIENT_MESSAGES = 10_000
CLIENT_CHARACTERS = 4_000_000
CLIENT_TOOLS = 128
SCHEMA_CHARACTERS = 500_000
STOPS = 16
STOP_CHARACTERS = 200

FILE_BYTES = 25 * MB
FILES_BYTES = 32 * MB
FILES = 10
IMAGE_PIXELS = 110_000_000
DOCUMENT_PAGES = 2000
DOCUMENT_CHARACTERS = 8_000_000
SCANNED_PAGES = 20  # of one document, that a model gets as images

# Of one user, with their attachments, or of one agent.
DOCUMENTS = 10_000
DOCUMENTS_BYTES = 2048 * MB
FOLDERS = 200

WEB_REDIRECTS = 10
WEB_SECONDS = 20  # to fetch a page, with its redirects, or to search
SHARES = 1000  # of one user
SELECTED_CHATS = 1000
SAVED_PROMPTS = 500  # of one user
SUGGESTIONS = 6
SUGGESTION_CHARACTERS = 200
DICTATION_BYTES = 12 * MB
DICTATION_SECONDS = 600

LIST_BYTES = 5 * MB  # of a list of people
LIST_ROWS = 20_000
LIST_COLUMNS = 200
GROUPS_OF_A_USER = 200
LOGO_BYTES = 2 * MB
PHRASES = 5000  # of one rule

IMPORT_ADVICE = (
    f"An upload may be {IMPORT_BYTES // MB} MB at most. Upload only the conversations files from inside the zip, "
    "or ask an administrator to run the import_chats command, which takes any size."
)
