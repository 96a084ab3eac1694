"""What the name of a column says about its content."""

from adaptdel_bench.data.cells import folded

# Each is a series of sets, from the surest names to the least sure.
TEXT_NAMES = (
    {"text", "texts"},
    {
        *("sentence", "review", "content", "body", "message", "comment", "tweet", "document", "sms"),
        *("utterance", "phrase", "input", "article", "post", "email", "texte", "texto", "testo", "текст"),
        *("sentences", "reviews", "messages", "comments", "tweets", "documents"),
    },
)
LABEL_NAMES = (
    {"label", "labels"},
    {"class", "category", "target", "sentiment", "polarity", "topic", "intent", "y"},
)
_OTHER_NAMES = {"id", "idx", "index", "title", "description", "rating", "score", "stars"}
_KNOWN = _OTHER_NAMES.union(*TEXT_NAMES, *LABEL_NAMES)


def is_known_name(name: str) -> bool:
    return len(name) < 40 and folded(name) in _KNOWN


def is_identifier(name: str) -> bool:
    return not {"id", "idx", "index", "unnamed"}.isdisjoint(folded(name).split()) and not any(
        has_word(name, names) for names in LABEL_NAMES
    )


def has_word(name: str, words: set[str]) -> bool:
    """As `review_text` has `text`."""
    return not words.isdisjoint(folded(name).split())
