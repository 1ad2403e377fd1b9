"""The name model, DistilBERT run in numpy: it scores each word as a person, a company or a place."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from lessonloop.core.terminal import progress
from lessonloop.redaction.download import fetch_name_model, verify_name_model
from lessonloop.redaction.text import encodable

Matrix = NDArray[np.float32]
MOST_WORDS = 60
_TOKENS_PER_WORD = 8  # With MOST_WORDS, this stays within the model's 512 positions.
_BATCH, _PROGRESS_STEP = 25, 200
_LAYERS, _HEADS = 6, 12
_START, _END, _UNKNOWN = 101, 102, 100


class NameScores(NamedTuple):
    """How likely one word is to be each kind of name."""

    person: float
    org: float
    place: float
    other_name: float


class NameModel:
    """The tokenizer and the forward pass, over the downloaded weights."""

    def __init__(self, folder: Path) -> None:
        self._weights = load_file(folder / "model.safetensors")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()

    def score(self, sentences: Sequence[Sequence[str]]) -> list[list[NameScores]]:
        """The scores of each word. Sentences are computed side by side, but none sees another."""
        scores: list[list[NameScores]] = []
        for start in range(0, len(sentences), _BATCH):
            if start and not start % _PROGRESS_STEP:
                progress(f"Looking for names: {start:,} of {len(sentences):,} sentences read")
            batch = sentences[start : start + _BATCH]
            scores += self._score_batch([[[_START], *map(self._tokens, words), [_END]] for words in batch])
        return scores

    def _tokens(self, word: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(encodable(word[:40]), add_special_tokens=False).ids
        return ids[:_TOKENS_PER_WORD] or [_UNKNOWN]

    def _score_batch(self, batch: list[list[list[int]]]) -> list[list[NameScores]]:
        sentences = [[token for word in words for token in word] for words in batch]
        scores = []
        for words, labels in zip(batch, self._labels(sentences), strict=True):
            # The labels are "none", then two for each kind. A word goes by its first token.
            kinds = labels[:, 1::2] + labels[:, 2::2]
            starts = list(accumulate(map(len, words)))[:-2]
            scores.append([NameScores(*row) for row in kinds[starts].tolist()])
        return scores

    def _labels(self, sentences: list[list[int]]) -> list[Matrix]:
        cuts = list(accumulate(map(len, sentences)))[:-1]
        positions = [position for sentence in sentences for position in range(len(sentence))]
        state = self._weights["distilbert.embeddings.word_embeddings.weight"][np.concatenate(sentences)]
        state += self._weights["distilbert.embeddings.position_embeddings.weight"][positions]
        state = self._normalized("distilbert.embeddings.LayerNorm", state)
        for layer in range(_LAYERS):
            state = self._layer(f"distilbert.transformer.layer.{layer}", state, cuts)
        return np.split(_softmax(self._linear("classifier", state)), cuts)

    def _layer(self, name: str, state: Matrix, cuts: list[int]) -> Matrix:
        parts = [np.split(self._linear(f"{name}.attention.{part}_lin", state), cuts) for part in "qkv"]
        attended = np.concatenate([_attention(*sentence) for sentence in zip(*parts, strict=True)])
        state = self._normalized(
            f"{name}.sa_layer_norm", state + self._linear(f"{name}.attention.out_lin", attended)
        )
        widened = _gelu(self._linear(f"{name}.ffn.lin1", state))
        return self._normalized(
            f"{name}.output_layer_norm", state + self._linear(f"{name}.ffn.lin2", widened)
        )

    def _linear(self, name: str, state: Matrix) -> Matrix:
        result: Matrix = state @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result

    def _normalized(self, name: str, state: Matrix) -> Matrix:
        scaled = (state - state.mean(-1, keepdims=True)) / np.sqrt(state.var(-1, keepdims=True) + 1e-12)
        result: Matrix = scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
        return result


def _attention(*query_key_value: Matrix) -> Matrix:
    query, key, value = (part.reshape(len(part), _HEADS, -1).swapaxes(0, 1) for part in query_key_value)
    weights = _softmax(query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5)
    return (weights @ value).swapaxes(0, 1).reshape(query_key_value[0].shape)


def _softmax(scores: Matrix) -> Matrix:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    result: Matrix = powers / powers.sum(-1, keepdims=True)
    return result


def _gelu(state: Matrix) -> Matrix:
    result: Matrix = 0.5 * state * (1 + np.tanh(0.7978846 * state * (1 + 0.044715 * state * state)))
    return result


def load_name_model() -> NameModel:
    return _loaded(fetch_name_model())


@cache
def _loaded(folder: Path) -> NameModel:
    verify_name_model(folder)
    return NameModel(folder)
