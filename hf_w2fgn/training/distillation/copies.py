"""More to learn from: varied copies of texts, and a teacher's labels for them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import torch
from accelerate.utils import gather_object
from torch import Tensor
from transformers import TrainingArguments

from ...core.documents import Document
from ...core.entities import entity_kinds
from ...core.processing_w2fgn import W2FGNProcessor
from ...core.tagger import Tagger
from ...core.text_batches import Word

COPIES = 4
MENTION_RATE = 0.5  # the share of flat mentions that become another of their type
WORD_RATE = 0.15  # the share of words in which a subword token becomes a similar one
NEIGHBOURS = 20
SEARCHED_AT_ONCE = 256  # subword tokens


def label(teacher: Tagger, texts: Sequence[str], args: TrainingArguments) -> list[Document]:
    """Each process tags a share, and all get the same documents."""
    low, high = (len(texts) * index // args.world_size for index in (args.process_index, args.process_index + 1))
    found = teacher.tag(texts[low:high], teacher.read_options(), progress=not args.disable_tqdm)
    return gather_object([Document(text, entities) for text, entities in zip(texts[low:high], found, strict=True)])


def varied_copies(
    documents: Sequence[Document], *, count: int, processor: W2FGNProcessor, embeddings: Tensor, seed: int
) -> list[str]:
    """They show known mentions in new places, and words that the corpus lacks. `embeddings` are the processor's."""
    generator, mentions = random.Random(seed), defaultdict[str, set[str]](set)
    for entity in (entity for document in documents for entity in document.entities if not entity.spans[1:]):
        mentions[entity.label].add(entity.word)
    choices = {name: sorted(words) for name, words in mentions.items()}
    texts = [_with_other_mentions(document, choices, generator) for document in documents for _ in range(count)]
    splits = processor.make_windows(texts, processor.windowing())
    similar = _neighbours({piece for split in splits for word in split.row for piece in word.pieces}, embeddings)

    def respelled(word: Word) -> str:
        pieces, place = list(word.pieces), generator.randrange(len(word.pieces))
        pieces[place] = generator.choice(similar[pieces[place]])
        return str(processor.tokenizer.decode(pieces)).strip()

    def edits(row: Sequence[Word], spans: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int, str]]:
        for word, span in zip(row, spans, strict=True):
            if word.text.strip().isalpha() and generator.random() < WORD_RATE and (new := respelled(word)).isalpha():
                yield *span, new

    return [_edited(split.text, edits(split.row, split.words)) for split in splits]


def _with_other_mentions(document: Document, choices: dict[str, list[str]], generator: random.Random) -> str:
    entities = sorted(document.entities, key=lambda entity: entity.start)
    flat = (entity for entity, kind in zip(entities, entity_kinds(entities), strict=True) if kind == "flat")
    chosen = (entity for entity in flat if generator.random() < MENTION_RATE)
    return _edited(document.text, ((old.start, old.end, generator.choice(choices[old.label])) for old in chosen))


def _neighbours(pieces: set[int], embeddings: Tensor) -> dict[int, list[int]]:
    """By cosine. Each is among its own."""
    wanted, directions = sorted(pieces), torch.nn.functional.normalize(embeddings, dim=1)
    parts = directions[wanted].split(SEARCHED_AT_ONCE)
    nearest = ((part @ directions.T).topk(min(NEIGHBOURS, len(directions))).indices.tolist() for part in parts)
    return dict(zip(wanted, chain.from_iterable(nearest), strict=True))


def _edited(text: str, edits: Iterator[tuple[int, int, str]]) -> str:
    parts, done = list[str](), 0
    for start, end, new in edits:
        parts += text[done:start], new
        done = end
    return "".join(parts) + text[done:]
