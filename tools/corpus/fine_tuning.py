"""Fine-tune the text encoder on the rated corpus, as a low-rank adapter and a score for each word.

A sentence scores as its highest word, and so does a passage. That is how Demur scores any text.
"""

import logging
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from corpus.ratings import Rated
from demur.compute.torch_device import fast_dtype
from demur.inputs.turns import split_words
from demur.records import Word
from demur.signals.language.context import spelt, word_pieces
from demur.signals.language.tokens import Wording
from demur.signals.pretrained.hub import fetch

log = logging.getLogger(__name__)

ENCODER, LAYERS = "FacebookAI/roberta-base", 9
FIRST_ADAPTED, RANK = 2, 16
WARM_UP, AVERAGING = 0.06, 0.99
BATCH_TEXTS, BATCH_WORDS = 24, 640
NEUTRAL_CHANCE = 0.02
# BAH's experts also saw and heard the speaker, so their label counts little where the words are
# plain: for the ratings 0, 1, and 2 or more.
EXPERT_WEIGHTS = (0.1, 0.25, 0.6)
SAVE_EVERY = 100
FORMAT = fast_dtype(torch.device("cpu"))

Adapter = dict[str, np.ndarray]


@dataclass(frozen=True)
class Stage:
    epochs: int
    learning_rate: float
    # How often a text is also shown amid neutral talk, and how hard the two views' scores are held
    # together: those of the whole text, and those of each word.
    amid_talk: float
    steady_texts: float
    steady_words: float
    shortest_padded: int = 0
    # Plainly settled talk is plentiful and teaches little, so each epoch sees only this share.
    plain_share: float = 0.4


LEARNING = Stage(4, 1e-3, 0.35, 0.32, 0)
STEADYING = Stage(1, 4e-4, 1, 0, 1.5)
# A lone "maybe" is an answer and the same word amid talk is not, so steadying wears it down.
SHORT_WORDS = 7
SHORT_ANSWERS = Stage(1, 4e-4, 1, 0, 1.5, SHORT_WORDS + 1)
BLENDING = Stage(1, 7e-4, 0.5, 0.2, 1, shortest_padded=4, plain_share=0.25)


@dataclass(frozen=True)
class Sample:
    """Each sentence's tokens and target (NaN if unknown), and the target of the whole."""

    sentences: list[list[str]]
    targets: list[float]
    chance: float
    plain: bool = False
    padded_by: int = 0  # words of neutral talk in front

    def __len__(self) -> int:
        return sum(map(len, self.sentences))


def tokens_of(text: str) -> list[str]:
    wording = Wording([Word(word) for word in split_words(text)])
    return [wording.tokens[at] for at in wording.said]


def as_sample(rated: Rated) -> Sample:
    marked, chance = rated.readings[0].marked, rated.chance
    if rated.expert_label is not None:
        weight = EXPERT_WEIGHTS[min(rated.readings[0].rating, 2)]
        chance += weight * (rated.expert_label - chance)
    sentences, targets = [], []
    for at, sentence in enumerate(rated.sentences):
        if tokens := tokens_of(sentence):
            sentences.append(tokens)
            if marked:
                targets.append(chance if at in marked else 0.03)
            else:
                targets.append(chance / 3 if chance < 0.25 else math.nan)
    return Sample(
        sentences, targets, chance, chance <= NEUTRAL_CHANCE and rated.source != "invented"
    )


class LowRank(nn.Module):
    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(RANK, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, RANK))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return self.frozen(states) + states @ self.down.T @ self.up.T


class Scorer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        folder = fetch(ENCODER, "text_encoder")
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.encoder = transformers.AutoModel.from_pretrained(
            folder, num_hidden_layers=LAYERS, add_pooling_layer=False
        )
        self.encoder.requires_grad_(False).eval()
        for name, layer in list(self.encoder.named_modules()):
            if isinstance(layer, nn.Linear):
                layer.to(FORMAT)
                if int(name.split(".")[2]) >= FIRST_ADAPTED:
                    self.encoder.set_submodule(name, LowRank(layer))
        self.head = nn.Linear(self.encoder.config.hidden_size, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, -1.5)

    def forward(self, texts: Sequence[list[str]]) -> list[torch.Tensor]:
        """A logit for each word."""
        pieces = [word_pieces(self.tokenizer, spelt(tokens)) for tokens in texts]
        opening, closing = self.tokenizer.encode("").ids
        padding = self.encoder.config.pad_token_id
        # Few distinct shapes, since the matrix library prepares itself anew for each.
        ids = torch.full((len(texts), (max(len(i) for i, _ in pieces) + 5) // 4 * 4), padding)
        for row, (own, _) in zip(ids, pieces, strict=True):
            row[: len(own) + 2] = torch.tensor([opening, *own, closing])
        with torch.autocast("cpu", torch.bfloat16, enabled=FORMAT is torch.bfloat16):
            states = self.encoder(ids, ids != padding).last_hidden_state
        logits = self.head(states.float())[:, 1:, 0]
        return [
            row.new_zeros(len(tokens)).scatter_reduce(
                0, torch.tensor(owners), row[: len(owners)], "mean", include_self=False
            )
            for row, tokens, (_, owners) in zip(logits, texts, pieces, strict=True)
        ]

    def load(self, weights: Adapter) -> None:
        learnt = self.learnt()
        for name, value in weights.items():
            learnt[name].data.copy_(torch.as_tensor(value))

    def learnt(self) -> dict[str, nn.Parameter]:
        named = self.named_parameters()
        return {name.removeprefix("encoder."): p for name, p in named if p.requires_grad}


def mostly_short(corpus: Sequence[Rated]) -> list[Rated]:
    """The invented short answers four times over, and an eighth of everything."""
    short = [r for r in corpus if r.source == "invented" and len(r.text.split()) <= SHORT_WORDS]
    return [*short * 4, *corpus[::8]]


def amid(sample: Sample, neutral: Sequence[Sample], dice: random.Random) -> Sample:
    def talk() -> list[list[str]]:
        sentences = dice.choice(neutral).sentences
        first = dice.randrange(len(sentences))
        return sentences[first : first + dice.randint(1, 2)]

    before, after = dice.choice([(talk(), []), ([], talk() + talk()), (talk(), talk())])
    return Sample(
        before + sample.sentences + after,
        [0.0] * len(before) + sample.targets + [0.0] * len(after),
        sample.chance,
        padded_by=sum(map(len, before)),
    )


# Samples of one length, and the same amid neutral talk or else none.
Batch = tuple[list[Sample], list[Sample]]


def batches(samples: Sequence[Sample], stage: Stage, dice: random.Random) -> Iterator[Batch]:
    neutral = [one for one in samples if one.chance <= NEUTRAL_CHANCE and len(one) > 3]
    kept = [one for one in samples if not one.plain or dice.random() < stage.plain_share]
    batch: list[Sample] = []
    for sample in sorted(kept, key=lambda one: len(one) * dice.uniform(0.95, 1.05)):
        batch.append(sample)
        if len(batch) >= BATCH_TEXTS or len(batch) * len(sample) >= BATCH_WORDS:
            twinned = dice.random() < stage.amid_talk * (2 if len(sample) < 15 else 1)
            twinned &= len(sample) >= stage.shortest_padded
            yield batch, [amid(one, neutral, dice) for one in batch] * twinned
            batch = []


def losses(scorer: Scorer, samples: list[Sample], spread: float) -> tuple[torch.Tensor, list]:
    """The summed loss, and each sample's logits.

    `spread` weighs a loss on each sentence's mean, which reaches every word and so starts faster.
    """
    ordered = sorted(range(len(samples)), key=lambda at: len(samples[at]))
    uneven = len(samples[ordered[-1]]) > 1.5 * len(samples[ordered[0]]) + 4
    words: dict[int, torch.Tensor] = {}
    for group in filter(len, np.array_split(ordered, 3 if uneven else 1)):
        texts = [[token for s in samples[at].sentences for token in s] for at in group]
        words.update(zip(group, scorer(texts), strict=True))
    total = torch.zeros(())
    for at, sample in enumerate(samples):
        total = total + cross_entropy(words[at].max(), torch.tensor(sample.chance))
        targets = torch.tensor(sample.targets)
        if targets.isfinite().all():
            sentences = words[at].split([len(sentence) for sentence in sample.sentences])
            for pool, weight in ((torch.max, 1.0), (torch.mean, spread)):
                pooled = torch.stack([pool(sentence) for sentence in sentences])
                total = total + weight * len(targets) ** 0.5 * cross_entropy(pooled, targets)
    return total, [words[at] for at in range(len(samples))]


def drift(alone: torch.Tensor, padded: torch.Tensor, twin: Sample) -> tuple[torch.Tensor, ...]:
    """How far neutral talk moved a text's logit, and those of its words that could decide it."""

    def deciding(logits: torch.Tensor) -> torch.Tensor:
        return 3 * torch.tanh((logits + 1) / 3)

    moved = (deciding(alone) - deciding(padded[twin.padded_by :][: len(alone)])).square()
    highest = (deciding(alone.max()) - deciding(padded.max())).square()
    return (alone.max() - padded.max()).square(), moved.mean() + highest


def fine_tune(
    corpus: Sequence[Rated], stage: Stage, progress: Path, start: Adapter | None = None
) -> Adapter:
    """An interrupted run goes on from the file `progress`."""
    torch.manual_seed(0)
    dice, scorer = random.Random(1 if start else 0), Scorer()
    scorer.load(start or {})
    samples = [sample for sample in map(as_sample, corpus) if len(sample)]
    plan: list[Batch] = []
    for _ in range(stage.epochs):
        epoch = list(batches(samples, stage, dice))
        plan += dice.sample(epoch, len(epoch))
    learnt = scorer.learnt()
    optimiser = torch.optim.AdamW(learnt.values(), betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    average, done = {name: value.detach().clone() for name, value in learnt.items()}, 0
    if progress.exists():
        done, weights, average, state = torch.load(progress, weights_only=True)
        optimiser.load_state_dict(state)
        scorer.load(weights)

    for step, (plain, twins) in list(enumerate(plan))[done:]:
        through = (step + 1) / len(plan)
        optimiser.param_groups[0]["lr"] = stage.learning_rate * min(
            through / WARM_UP, 1.05 - through
        )
        spread = 0.1 if start else max(0.1, 1 - 3 * through)
        loss, logits = losses(scorer, plain, spread)
        if twins:
            loss_amid, logits_amid = losses(scorer, twins, spread)
            texts, words = map(
                sum, zip(*map(drift, logits, logits_amid, twins, strict=True), strict=True)
            )
            loss = 0.7 * (loss + loss_amid)
            loss = loss + through * stage.steady_texts * texts + stage.steady_words * words
        (loss / BATCH_TEXTS).backward()
        nn.utils.clip_grad_norm_(learnt.values(), 2.0)
        optimiser.step()
        optimiser.zero_grad()
        for name, value in learnt.items():
            average[name].lerp_(value.detach(), 1 - AVERAGING)
        if (step + 1) % SAVE_EVERY == 0:
            log.info("Step %d of %d.", step + 1, len(plan))
            torch.save((step + 1, learnt, average, optimiser.state_dict()), f"{progress}.new")
            Path(f"{progress}.new").replace(progress)
    return {name: value.numpy().astype(np.float16) for name, value in average.items()}
