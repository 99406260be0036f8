"""What every model does: hold an encoder, turn its pieces and the glyphs into word vectors, and run a head."""

import copy
import dataclasses
import os
import shutil
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel
from transformers.utils import ModelOutput, can_return_tuple

from .configuration_w2fgn import W2FGNConfig
from .decoding_options import Search
from .decoding_outputs import pick_arrays
from .device_glyph_chunks import ChunkedGlyphFusion
from .device_memory import own_weights
from .device_operations import in_groups, is_cpu, pad_to, padded_length, with_quick_dropout, without_cudnn_attention
from .entities import IGNORE
from .errors import InputError
from .layers_relation import RelationHead, relation_loss
from .layers_word import attribute_loss, pool_pieces
from .modeling_auxiliary_loss import finish_loss
from .modeling_encoders import has_even_layers, load_encoder_config, new_encoder, position_limit, recomputes_activations
from .modeling_peft import Adaptable
from .modeling_relabelling import copy_shared_weights
from .modeling_signatures import with_inherited
from .pipeline_w2fgn import W2FGNPipeline  # noqa: F401  (a checkpoint carries only the files that its model imports)
from .processing_w2fgn import HUB_ARGUMENTS, hub_arguments_of
from .saving import PushesWeights
from .scheme_attributes import Attributes, class_counts, read_attributes
from .scheme_choice import read_types
from .scheme_relations import DISTANCES, Relations, read_relations
from .text_batches import Features

ENCODER_OVERHEAD = 96  # on a CPU, one more call of the encoder costs about as much as so many padded pieces


class W2FGNModel(PushesWeights, PreTrainedModel, Adaptable):
    config_class: type[W2FGNConfig]
    label_axes: int  # how many axes of a row's labels run over its words
    label_weights: dict[str, int]  # the weights whose first so many axes run over the labels
    base_model_prefix = "w2fgn"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _auto_class: Any = "AutoModel"
    # The stock Trainer counts labels, which is not what the loss is divided by. W2FGNTrainer counts `loss_units`.
    accepts_loss_kwargs = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if forward := vars(cls).get("forward"):
            forward.__signature__ = with_inherited(forward, cast(Any, super(cls, cls)).forward)

    def __init__(self, config: W2FGNConfig, encoder: PreTrainedModel | None = None) -> None:
        if config.encoder_config is None or not config.entity_types:
            raise InputError(
                "The config needs an encoder_config and entity_types. To put a new head on a plain encoder, call "
                f"{type(self).__name__}.from_encoder_pretrained(name, entity_types=[...])."
            )
        config.validate_settings()  # from_pretrained sets overrides after the config is built
        super().__init__(config)
        self.encoder = new_encoder(config.encoder_config) if encoder is None else encoder
        config.encoder_config = self.encoder.config
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None  # it is never used, and unused weights break distributed training
        self.max_pieces = position_limit(config.encoder_config, self.encoder)
        self.word_size: int = config.hidden_size
        self.fusion = None
        if config.use_glyphs:
            self.fusion = ChunkedGlyphFusion(width=self.word_size, slices=config.slices(), dropout=config.glyph_dropout)
            self.word_size = self.fusion.output_size
            with_quick_dropout(self.fusion)
        self.dropout = nn.Dropout(config.word_dropout)
        self.attribute_head, self.relation_head = self._new_attribute_head(), self._new_relation_head()

    @classmethod
    def from_encoder_pretrained(
        cls, name_or_path: str | os.PathLike[str], entity_types: Sequence[str], **kwargs: Any
    ) -> Self:
        """Put a new head on a pretrained encoder. `kwargs` are config fields, or Hub arguments such as `revision`."""
        hub = {name: kwargs.pop(name) for name in HUB_ARGUMENTS if name in kwargs}
        if unknown := kwargs.keys() - {field.name for field in dataclasses.fields(cls.config_class)}:
            raise InputError(f"{cls.config_class.__name__} has no field {', '.join(sorted(unknown))}.")
        encoder_config = load_encoder_config(name_or_path, **hub)
        kwargs.setdefault("encoder_name", None if Path(name_or_path).exists() else str(name_or_path))
        # The config comes first: building it resets the attention implementation of a loaded encoder, which then
        # ignores its padding mask.
        config = cls.config_class(encoder_config=encoder_config, entity_types=read_types(entity_types), **kwargs)
        encoder, report = AutoModel.from_pretrained(name_or_path, dtype=torch.float32, output_loading_info=True, **hub)
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise InputError(f"{name_or_path} lacks {len(missing)} of the encoder's weights, such as {missing[0]}.")
        own_weights(encoder)
        if config.use_last_four_layers and not has_even_layers(encoder):
            if "use_last_four_layers" in kwargs:
                warnings.warn(
                    f"The inner layers of {name_or_path} are far larger than its last, and drown it in their mean. "
                    "Turn off use_last_four_layers.",
                    stacklevel=2,
                )
            else:
                config.use_last_four_layers = False
        return cls(config, encoder).train()

    @classmethod
    def from_pretrained(cls, *args: Any, entity_types: Sequence[str] | None = None, **kwargs: Any) -> Any:
        """Load a trained model. With `entity_types`, it finds those, and keeps the weights of each that it knew."""
        if (config := kwargs.get("config")) is not None and getattr(config, "entity_types", None) is not None:
            # AutoModel puts its `entity_types` into the config, which would rename the types and move no weight.
            source = args[0] if args else kwargs.get("pretrained_model_name_or_path")
            saved = source and cls.config_class.get_config_dict(source, **hub_arguments_of(kwargs))[0].get(
                "entity_types"
            )
            if saved and saved != (wanted := read_types(config.entity_types)):
                entity_types, kwargs["config"] = wanted if entity_types is None else entity_types, copy.deepcopy(config)
                kwargs["config"].set_entity_types(saved)
        loaded: Any = super().from_pretrained(*args, **kwargs)
        own_weights(loaded[0] if isinstance(loaded, tuple) else loaded)
        if entity_types is None:
            return loaded
        if isinstance(loaded, tuple):
            return loaded[0].with_entity_types(entity_types), *loaded[1:]
        return loaded.with_entity_types(entity_types)

    def with_entity_types(self, entity_types: Sequence[str]) -> Self:
        """A model on this very encoder, with this head's weights but for those of the types that are new."""
        config = cast(W2FGNConfig, copy.deepcopy(self.config))
        config.set_entity_types(entity_types)
        if dropped := [name for name in self.config.entity_types if name not in entity_types]:
            warnings.warn(
                f"The model no longer finds the types {dropped}, which entity_types leaves out.", stacklevel=2
            )
        model = type(self)(config, self.encoder).to(self.device, self.dtype)
        copy_shared_weights(self, model)
        return model.train(self.training)

    def set_attributes(self, attributes: Attributes | None) -> None:
        """Predict these attributes from now on. If they differ from the model's, their head starts afresh."""
        if (attributes := read_attributes(attributes)) != self.config.attributes:
            self.config.attributes = attributes
            head = self._new_attribute_head()
            self.attribute_head = head and head.to(self.device, self.dtype)

    def _new_attribute_head(self) -> nn.Linear | None:
        attributes = self.config.attributes
        return nn.Linear(self.word_size, sum(class_counts(attributes))) if attributes else None

    def set_relations(self, relations: Relations | None) -> None:
        """Find these relations from now on. The head keeps what it has learned of the kinds that stay."""
        old, known = self.relation_head, list(self.config.relations or ())
        self.config.relations = read_relations(relations)
        head = self._new_relation_head()
        if old is not None and head is not None:
            rows = {new: known.index(kind) for new, kind in enumerate(self.config.relations) if kind in known}
            head.projection, head.weights.data[:DISTANCES] = old.projection, old.weights.data[:DISTANCES]
            head.weights.data[DISTANCES:][list(rows)] = old.weights.data[DISTANCES:][list(rows.values())].cpu().float()
        self.relation_head = head and head.to(self.device, self.dtype)

    def _new_relation_head(self) -> RelationHead | None:
        sizes = {"word_size": self.word_size, "hidden_size": self.config.relation_size}
        return RelationHead(kinds=len(self.config.relations), **sizes) if self.config.relations else None

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:
        super().save_pretrained(save_directory, *args, **kwargs)
        # safetensors writes files that only their owner can read. The config's mode follows the umask.
        if (config := Path(save_directory, "config.json")).exists():
            for weights in Path(save_directory).glob("model*.safetensors"):
                with suppress(OSError):  # another process may be saving, and some file systems have no modes
                    shutil.copymode(config, weights)

    def _init_weights(self, module: nn.Module) -> None:
        # Each layer keeps its own start. The inherited method would draw every weight from N(0, 0.02).
        if callable(reset := getattr(module, "reset_parameters", None)):
            reset()

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.encoder.set_input_embeddings(value)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        piece_to_word: Tensor | None = None,
        word_mask: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        glyphs: Tensor | None = None,
        glyph_to_word: Tensor | None = None,
        word_states: Tensor | None = None,
        entity_words: Tensor | None = None,
        entity_attributes: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        search: Search | None = None,
        relation_words: Tensor | None = None,
        relation_pairs: Tensor | None = None,
        relation_targets: Tensor | None = None,  # Trainer takes any name with "label" in it for a label that must come
        unmarked: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: object,
    ) -> ModelOutput:
        """Return the logits and, given labels, the loss.

        `piece_to_word` [B, P] holds each piece's word, or -1, as `glyph_to_word` [B, C] does for the `glyphs`
        [B, C, 50, 50]. `word_mask` [B, L] is 1 at real words. `inputs_embeds` [B, P, E] replace the `input_ids`, and
        `word_states` [B, L, E], as from `encode_words`, replace the whole encoder.
        `unmarked` [B, classes] is for incomplete labels: the classes that a label of "no entity" may stand for.
        `num_items_in_batch` replaces the loss's divisor, for a batch that is part of a larger one.
        `entity_words` [B, N, L] and `entity_attributes` [B, N, A] teach the attributes of N entities, and the three
        of `relation_features` teach relations. With a `search`, a head may leave out what decoding will not read.
        """
        name = type(self).__name__
        if piece_to_word is None or word_mask is None:
            raise InputError(
                f"{name} needs piece_to_word and word_mask, which its processor makes and a tokenizer does not. Use "
                'AutoProcessor, load_pipeline(name) or pipeline("token-classification", model=name, '
                "trust_remote_code=True)."
            )
        if unknown := [key for key, value in kwargs.items() if value is not None]:
            raise TypeError(f"{name} takes no {', '.join(unknown)}.")
        self._check_inputs(labels, glyphs, glyph_to_word, entity_attributes, relation_targets)
        word_mask = word_mask.bool()
        inspected: dict[str, Any] = {}
        if output_hidden_states or output_attentions:
            asked = output_hidden_states, output_attentions
            states, inspected = self.encode_pieces(input_ids, attention_mask, inputs_embeds, *asked)
            word_states = pool_pieces(states, piece_to_word, word_mask.shape[1]) if word_states is None else word_states
        elif word_states is None:
            word_states = self.encode_words(input_ids, attention_mask, piece_to_word, word_mask, inputs_embeds)
        # `self.dtype` fails in a DataParallel replica, which has its weights as plain attributes.
        words = word_states.to(attrgetter(next(iter(self.label_weights)))(self).dtype)
        if self.fusion is not None:
            words = self.fusion(words, word_mask, glyphs, glyph_to_word)
            if output_attentions and getattr(self.fusion, "attention", None) is not None:
                inspected["slice_attentions"] = self.fusion.slice_attentions(words, word_mask)
        if output_attentions and not inspected.keys() & {"attentions", "slice_attentions"}:
            raise InputError('output_attentions needs a model that is loaded with attn_implementation="eager".')
        words = self.dropout(words)

        outputs, auxiliary = self.run_head(words, word_mask, labels, unmarked, search), []
        for key, value in inspected.items():
            outputs[key] = value
        if self.attribute_head is not None:
            outputs["attribute_logits"] = logits = self.attribute_head(words)
            if entity_words is not None and entity_attributes is not None:
                classes = class_counts(self.config.attributes)
                auxiliary.append(attribute_loss(logits, classes, entity_words, entity_attributes))
        if self.relation_head is not None:
            outputs["relation_states"], outputs["relation_weights"] = scorer = self.relation_head(words)
            if relation_words is not None and relation_pairs is not None and relation_targets is not None:
                auxiliary.append(relation_loss(scorer[0], scorer[1], relation_words, relation_pairs, relation_targets))
        if labels is not None or auxiliary:
            if num_items_in_batch is None:
                num_items_in_batch = (word_mask if labels is None else self.loss_units(labels).ne(IGNORE)).sum()
            finish_loss(outputs, auxiliary, num_items_in_batch, training=self.training)
        return outputs

    def _check_inputs(self, labels: Any, glyphs: Any, glyph_to_word: Any, attributes: Any, relations: Any) -> None:
        learns = self.training and torch.is_grad_enabled()
        if learns:
            self.check_head_trains()
        is_taught = learns and labels is not None
        faults = {
            "no glyphs": self.fusion is not None and (glyphs is None or glyph_to_word is None),
            "the labels of another model": labels is not None and labels.ndim != 1 + self.label_axes,
            "no attributes to learn": is_taught and self.attribute_head is not None and attributes is None,
            "no relations to learn": is_taught and self.relation_head is not None and relations is None,
        }
        for fault, is_so in faults.items():
            if is_so:
                raise InputError(f"These inputs have {fault}. Call processor.adapt_to(model.config) first.")

    def encode_words(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        piece_to_word: Any = None,
        word_mask: Any = None,
        inputs_embeds: Tensor | None = None,
        word_states: Tensor | None = None,
        **other_inputs: object,
    ) -> Tensor:
        """[B, L, E]: the encoder's last layer or the mean of four, max-pooled over each word's pieces.

        It takes all that `forward` does, so a subclass can pass on its inputs, a frozen encoder's states among them.
        """
        if word_states is not None:
            return word_states
        inputs, pieces = (input_ids, attention_mask, inputs_embeds), piece_to_word.shape[1]

        def encode(change: Callable[[Tensor], Tensor]) -> Tensor:
            changed: list[Any] = [None if tensor is None else change(tensor) for tensor in inputs]
            return self.encode_pieces(*changed)[0]

        if attention_mask is None or torch.compiler.is_compiling():
            states, _ = self.encode_pieces(*inputs)
        elif is_cpu(attention_mask):
            states = in_groups(lambda *part: encode(itemgetter(part)), attention_mask, ENCODER_OVERHEAD)
        else:
            length = max(pieces, min(padded_length(pieces, attention_mask), self.max_pieces))
            # A layer that runs again later must get the same kernels there.
            with nullcontext() if recomputes_activations(self.encoder) else without_cudnn_attention():
                states = encode(partial(pad_to, length))[:, :pieces]
        return pool_pieces(states, piece_to_word, word_mask.shape[1])

    def encode_pieces(
        self,
        input_ids: Tensor | None,
        attention_mask: Tensor | None,
        inputs_embeds: Tensor | None = None,
        hidden_states: bool | None = None,
        attentions: bool | None = None,
    ) -> tuple[Tensor, dict[str, Any]]:
        """[B, P, E] vectors, and those of the encoder's hidden states and attentions that are asked for and given."""
        four = self.config.use_last_four_layers
        outputs = self.encoder(
            **({"input_ids": input_ids} if inputs_embeds is None else {"inputs_embeds": inputs_embeds}),
            attention_mask=attention_mask,
            output_hidden_states=bool(four or hidden_states),
            return_dict=True,
            **({"output_attentions": True} if attentions else {}),
        )
        asked = {"hidden_states": hidden_states, "attentions": attentions}
        inspected = {name: outputs[name] for name in asked if asked[name] and outputs.get(name)}
        return torch.stack(outputs.hidden_states[-4:]).mean(0) if four else outputs.last_hidden_state, inspected

    @property
    def is_watched(self) -> bool:
        """Whether a subclass's `forward` or a hook expects whole outputs, and not just what decoding reads."""
        return type(self).forward is not W2FGNModel.forward or "forward" in vars(self) or bool(self._forward_hooks)

    def start(self, inputs: dict[str, Tensor], search: Search) -> Callable[[], Features]:
        """Run on a batch. The function that is returned waits for the device, and fetches what decoding needs."""
        options = {} if self.is_watched else {"search": search}
        return partial(pick_arrays, self(**inputs, **options, return_dict=True), inputs["word_mask"].bool(), search)

    def run_head(
        self, words: Tensor, word_mask: Tensor, labels: Tensor | None, unmarked: Tensor | None, search: Search | None
    ) -> ModelOutput:
        """From [B, L, word_size] vectors to the logits and the summed loss, in an output that has `pick`."""
        raise NotImplementedError

    def marginal_logits(self, outputs: Any, word_mask: Tensor) -> Tensor:
        """In float32. Their softmax is the probability of each label of each cell or word."""
        return outputs["logits"].float()

    def loss_units(self, labels: Tensor) -> Tensor:
        """The part of `labels` whose entries other than -100 are counted to divide the summed loss."""
        return labels

    def window_bytes(self, words: int, pieces: int, *, itemsize: int, training: bool, whole: bool = True) -> int:
        """A lower bound on the memory that one window takes, for refusing one that cannot fit.

        The outputs are `whole` unless the model is given a `search`.
        """
        return 8 * pieces * self.config.hidden_size * itemsize  # one layer's feed-forward step

    def first_stage(self) -> Self | None:
        """A simpler model on this very encoder, to fine-tune it before it is frozen. None if all trains at once."""
        return None
