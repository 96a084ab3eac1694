"""From votes to token sequences laid end to end, with torch operations that run on any device."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adaptdel_bench.classifiers.transformer.word_tokens import WordTokenizer
from adaptdel_bench.smoothing.arrays import Ints


@dataclass(frozen=True)
class PackedTokens:
    """Sequence i is `tokens[offsets[i]:offsets[i + 1]]`, and `positions` count from 0 within each.

    `lengths` repeats the lengths on the host, so that shapes are known without waiting for a GPU.
    """

    tokens: Tensor
    positions: Tensor
    offsets: Tensor
    lengths: Ints

    def to(self, device: torch.device) -> "PackedTokens":
        moved = (tensor.to(device) for tensor in (self.tokens, self.positions, self.offsets))
        return PackedTokens(next(moved), next(moved), next(moved), self.lengths)

    def runs(self) -> list[tuple[slice, slice, int]]:
        """Each stretch of equally long sequences: its sequences, its tokens, and that length."""
        edges = [0, *(np.flatnonzero(np.diff(self.lengths)) + 1).tolist(), len(self.lengths)]
        starts = [0, *np.cumsum(self.lengths).tolist()]
        return [
            (slice(a, b), slice(starts[a], starts[b]), starts[a + 1] - starts[a]) for a, b in pairwise(edges)
        ]


@dataclass(frozen=True)
class Pieces:
    """Piece i, a word or a whole text, is the `sizes[i]` entries of `tokens` from `starts[i]`."""

    tokens: Tensor
    starts: Tensor
    sizes: Tensor

    @classmethod
    def of(cls, pieces: Sequence[bytes], device: torch.device) -> "Pieces":
        # One spare entry gives the slots of special tokens something to read.
        tokens = np.frombuffer(b"".join([*pieces, bytes(4)]), dtype=np.int32).astype(np.int64)
        sizes = np.fromiter(map(len, pieces), dtype=np.int64, count=len(pieces)) // 4
        return cls(*(torch.as_tensor(a, device=device) for a in (tokens, np.cumsum(sizes) - sizes, sizes)))


class VoteTokens:
    """The token sequences of votes made of pieces. Only those asked for are ever written out."""

    def __init__(self, pieces: Pieces, ids: Tensor, offsets: Tensor, words: WordTokenizer) -> None:
        self._tokens, self._words = pieces.tokens, words
        # Token g of all the votes' pieces end to end lies at `g + shift` in the table.
        self._edges = functional.pad(pieces.sizes[ids].cumsum(0), (1, 0))
        self._shifts = functional.pad(pieces.starts[ids] - self._edges[:-1], (0, 1))
        bounds = self._edges[offsets]
        self._kept = bounds.diff().clamp(max=words.room)
        self._first = bounds[1:] - self._kept if words.keeps_end else bounds[:-1]
        self._lengths = (self._kept + len(words.prefix) + len(words.suffix)).clamp(min=1)
        self.lengths: Ints = self._lengths.cpu().numpy()

    @classmethod
    def of_words(cls, forms: Pieces, ids: Tensor, offsets: Tensor, words: WordTokenizer) -> "VoteTokens":
        """`forms` holds what `WordTokenizer.words` gave. A vote's first word has no space before it."""
        spaced = torch.ones(len(ids) + 1, dtype=torch.int64, device=ids.device).index_fill_(0, offsets, 0)
        return cls(forms, 2 * ids + spaced[:-1], offsets, words)

    @classmethod
    def of_texts(cls, texts: Sequence[str], words: WordTokenizer) -> "VoteTokens":
        offsets = torch.arange(len(texts) + 1)
        return cls(Pieces.of(words.texts(texts), offsets.device), offsets[:-1], offsets, words)

    def pack(self, votes: Ints) -> PackedTokens:
        device, words = self._tokens.device, self._words
        chosen = torch.as_tensor(votes, device=device)
        total = int(self.lengths[votes].sum())
        lengths = self._lengths[chosen]
        offsets = functional.pad(lengths.cumsum(0), (1, 0))
        row = torch.repeat_interleave(lengths, output_size=total)
        positions = torch.arange(total, device=device) - offsets[row]
        wanted = (self._first[chosen][row] + positions - len(words.prefix)).clamp(min=0)
        piece = torch.searchsorted(self._edges, wanted, right=True) - 1
        tokens = self._tokens[(wanted + self._shifts[piece]).clamp(0, len(self._tokens) - 1)]
        for index, token in enumerate(words.prefix):
            tokens.index_fill_(0, offsets[:-1] + index, token)
        for index, token in enumerate(words.suffix, start=-len(words.suffix)):
            tokens.index_fill_(0, offsets[1:] + index, token)
        if not words.prefix and not words.suffix:
            tokens.masked_fill_(self._kept[chosen][row] == 0, words.filler)
        return PackedTokens(tokens, positions, offsets, self.lengths[votes])
