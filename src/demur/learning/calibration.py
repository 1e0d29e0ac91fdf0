"""Choose the thresholds, and a reasoner's weight, on validation answers."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from demur.errors import ModelError
from demur.learning.episodes import FEWEST_CODED, Episodes
from demur.learning.examples import Example, labels_of
from demur.learning.metrics import macro_f1
from demur.models.base import Fusion, Model, Prediction

log = logging.getLogger(__name__)

THRESHOLDS = np.arange(1, 100) / 100
PLATEAU_STEPS = 5  # on each side: a width of 0.10
WINDOW_LEVELS = 201
FUSION_WEIGHTS = np.arange(11) / 10


def f1_at(labels: np.ndarray, scores: np.ndarray, threshold: float) -> float:
    return float(np.nan_to_num(macro_f1(labels, scores >= threshold, np.ones((1, len(labels))))[0]))


def f1_curve(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.array([f1_at(labels, scores, threshold) for threshold in THRESHOLDS])


def choose_threshold(labels: np.ndarray, scores: np.ndarray, rule: str) -> float:
    """The rule "best" takes the peak of macro-F1; "plateau" the peak of the smoothed curve."""
    if rule == "half" or len(set(labels)) < 2:
        return 0.5
    curve = f1_curve(labels, scores)
    if rule == "plateau":
        size = 2 * PLATEAU_STEPS + 1
        curve = np.convolve(np.pad(curve, PLATEAU_STEPS, "edge"), np.ones(size) / size, "valid")
    tied = THRESHOLDS[curve >= curve.max() - 1e-9]
    return float(tied[len(tied) // 2])


def choose_fusion(
    labels: np.ndarray, network: np.ndarray, reasoner: np.ndarray, rule: str
) -> tuple[float, float]:
    """The weight and threshold; the weight is zero unless the reasoner's opinions bring a gain."""

    def best(opinions: np.ndarray) -> tuple[float, float, float]:
        candidates = []
        for weight in FUSION_WEIGHTS.tolist():
            fused = network + weight * (opinions - network)
            threshold = choose_threshold(labels, fused, rule)
            candidates.append((round(f1_at(labels, fused, threshold), 9), -weight, threshold))
        return max(candidates)

    f1, weight, threshold = best(reasoner)
    # Blending in a constant moves the scores against the grid of thresholds, which can also "gain".
    if f1 > best(np.full_like(reasoner, np.median(reasoner)))[0]:
        return abs(weight), threshold
    return 0.0, choose_threshold(labels, network, rule)


def choose_window_threshold(episodes: Episodes, predictions: Sequence[Prediction]) -> float:
    """The peak of macro-F1 over windows. Their scores may span far less than 0 to 1."""
    labels, weights = episodes.windows()
    scores = np.concatenate([prediction.stretches for prediction in predictions])
    levels = np.unique(np.quantile(scores[weights > 0], np.linspace(0, 1, WINDOW_LEVELS)))
    between = (levels + np.r_[levels[1:], 1]) / 2
    curve = [macro_f1(labels, scores >= threshold, weights[None])[0] for threshold in between]
    return float(between[np.nan_to_num(curve).argmax()])


def calibrate(model: Model, validation: Sequence[Example]) -> None:
    config, labels = model.config, labels_of(validation)
    batch = [example.features for example in validation]
    predictions = model.predict(batch)
    scores = np.array([prediction.probability for prediction in predictions])
    config.threshold = choose_threshold(labels, scores, config.recipe.threshold)
    if predictions[0].seeds is not None:
        episodes, by_seed = Episodes.of(validation), np.array([p.seeds for p in predictions]).T
        config.seed_thresholds = [
            choose_threshold(labels, one, config.recipe.threshold) for one in by_seed
        ]
        config.window_threshold = (
            choose_window_threshold(episodes, predictions)
            if episodes.coded_positives >= FEWEST_CODED
            else config.threshold  # the network's, which a reasoner's opinion must not move
        )
    if not config.recipe.reasoner:
        return
    from demur.models.reasoner.fusion import consult, reasoner_url

    opinions = consult(model, batch, predictions)
    outcomes = Counter(opinion.outcome for opinion in opinions)
    if outcomes["missing"] == len(opinions):
        raise ModelError(f"on every validation answer, the reasoner {opinions[0].problem}")
    second = [
        o.verdict.probability if o.verdict else p for o, p in zip(opinions, scores, strict=True)
    ]
    weight, threshold = choose_fusion(labels, scores, np.array(second), config.recipe.threshold)
    config.fusion = Fusion(
        weight=weight,
        network_threshold=config.threshold,
        served=reasoner_url() is not None,
        outcomes={str(name): count for name, count in outcomes.items()},
    )
    config.threshold = threshold
    decision = f"adopted with weight {weight:.1f}" if weight else "not adopted, for want of a gain"
    log.info("Fusion %s. Replies on validation: %s.", decision, config.fusion.outcomes)
