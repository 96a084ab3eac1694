"""MiniLM in place of the Universal Sentence Encoder."""

import torch
from textattack.constraints.semantics.sentence_encoders import SentenceEncoder
from textattack.shared import AttackedText
from transformers import AutoModel

from adaptdel_attacks.parts.pretrained import load_pretrained

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_WINDOW = 15


class MiniLMSimilarity(SentenceEncoder):
    """Cosine similarity of the 15 words around an edit, before and after it."""

    def __init__(self, threshold: float) -> None:
        # Against the text before this edit: after an insertion, the original's word numbers no longer match.
        super().__init__(threshold, "cosine", False, _WINDOW, skip_text_shorter_than_window=True)
        self._encoder, self._tokenizer = load_pretrained(AutoModel, ENCODER)

    def encode(self, sentences: list[str]) -> torch.Tensor:
        row_of = {sentence: row for row, sentence in enumerate(dict.fromkeys(sentences))}
        inputs = self._tokenizer(list(row_of), padding=True, truncation=True, return_tensors="pt")
        inputs = inputs.to(self._encoder.device)
        with torch.no_grad():
            states: torch.Tensor = self._encoder(**inputs).last_hidden_state
        real = inputs["attention_mask"].unsqueeze(-1)
        pooled: torch.Tensor = (states * real).sum(dim=1) / real.sum(dim=1)
        return pooled[[row_of[sentence] for sentence in sentences]]

    def _check_constraint_many(
        self, transformed_texts: list[AttackedText], reference_text: AttackedText
    ) -> list[AttackedText]:
        # An edit that changed no word, such as an inserted dash, has no window to compare.
        located = [text for text in transformed_texts if text.attack_attrs["newly_modified_indices"]]
        return list(super()._check_constraint_many(located, reference_text))
