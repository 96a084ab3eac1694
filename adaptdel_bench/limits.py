"""The largest inputs that are accepted. Larger ones are refused before any work starts."""

MAX_TEXT_UNITS = 1_000_000
MAX_VOTES = 100_000_000
MAX_FILE_BYTES = 4 * 2**30
MAX_ROWS = 10_000_000
