"""Where BERT and its relatives keep their parts. They differ in little but names."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class LayerParts:
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attention_out: nn.Linear
    attention_norm: nn.LayerNorm
    widen: nn.Linear
    narrow: nn.Linear
    output_norm: nn.LayerNorm


@dataclass(frozen=True)
class EncoderParts:
    """The head is `classify(pool_activation(pool(first token)))`."""

    embeddings: Any
    layers: list[LayerParts]
    heads: int
    activation: str
    pool: nn.Linear
    pool_activation: Callable[[Tensor], Tensor]
    classify: nn.Linear


_BERT_LAYER = attrgetter(
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILBERT_LAYER = attrgetter(
    *("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    *("attention.out_lin", "sa_layer_norm"),
    *("ffn.lin1", "ffn.lin2", "output_layer_norm"),
)


def _bert_like(model: Any, pool: nn.Linear, classify: nn.Linear) -> EncoderParts:
    body, config = model.base_model, model.config
    layers = [LayerParts(*_BERT_LAYER(layer)) for layer in body.encoder.layer]
    heads = config.num_attention_heads
    return EncoderParts(body.embeddings, layers, heads, config.hidden_act, pool, torch.tanh, classify)


def _bert(model: Any) -> EncoderParts:
    return _bert_like(model, model.base_model.pooler.dense, model.classifier)


def _roberta(model: Any) -> EncoderParts:
    return _bert_like(model, model.classifier.dense, model.classifier.out_proj)


def _distilbert(model: Any) -> EncoderParts:
    body, config = model.base_model, model.config
    layers = [LayerParts(*_DISTILBERT_LAYER(layer)) for layer in body.transformer.layer]
    head = (model.pre_classifier, torch.relu, model.classifier)
    return EncoderParts(body.embeddings, layers, config.n_heads, config.activation, *head)


# By class, not by model type: a subclass may have a `forward` of its own. MiniLM is a BERT.
_READERS = {
    "BertForSequenceClassification": _bert,
    "DistilBertForSequenceClassification": _distilbert,
    "RobertaForSequenceClassification": _roberta,
    "XLMRobertaForSequenceClassification": _roberta,
}


def why_not_packed(model: Any) -> str | None:
    name, config = type(model).__name__, model.config
    if name not in _READERS:
        return f"{name} has no packed form"
    if getattr(config, "is_decoder", False):
        return "its attention is causal"
    if getattr(config, "position_embedding_type", "absolute") != "absolute":
        return "its positions are relative"
    try:
        parts = encoder_parts(model)
    except AttributeError:
        return "its modules were changed"
    if not parts.layers or any(type(part) not in (nn.Linear, nn.LayerNorm) for part in _modules(parts)):
        return "its modules were changed"
    return None


def encoder_parts(model: Any) -> EncoderParts:
    return _READERS[type(model).__name__](model)


def _modules(parts: EncoderParts) -> list[nn.Module]:
    return [parts.pool, parts.classify, *(part for layer in parts.layers for part in vars(layer).values())]
