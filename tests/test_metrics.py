import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from demur.learning import metrics
from demur.learning.calibration import choose_fusion, choose_threshold
from demur.learning.linear.solvers import bagged_logistic, logistic


@pytest.mark.parametrize(
    ("scores", "official", "steps"),
    [
        ([0.9, 0.8, 0.2, 0.1], 0.75, 1.0),
        ([1, 1, 0, 0], 0.0, 1.0),
        ([0.9995, 0.9, 0.2, 0.1], 0.5, 1.0),
        ([0.5] * 4, 0.25, 0.5),
        ([0.9, 0.4, 0.6, 0.1], 0.5417, 0.8333),
    ],
)
def test_the_organisers_vectors(scores, official, steps):
    given_ = (np.array([1, 1, 0, 0]), np.array(scores, float), np.ones((1, 4)))
    assert metrics.official_ap(*given_) == pytest.approx(official, abs=1e-4)
    assert metrics.average_precision(*given_) == pytest.approx(steps, abs=1e-4)


@given(st.integers(0, 10_000))
def test_weighted_scores_equal_scikit_learn_on_the_resample(seed):
    random = np.random.default_rng(seed)
    labels, scores = np.arange(60) % 2, random.random(60).round(1)
    counts, groups = random.integers(0, 4, 60), np.arange(60) // 30
    ours = metrics.all_scores(labels, scores, scores >= 0.5, counts[None], list(groups))
    y, p, g = (np.repeat(values, counts) for values in (labels, scores, groups))
    pairs = [y[g == k].sum() * (1 - y[g == k]).sum() for k in (0, 1)]
    bins = np.minimum((p * 10).astype(int), 9)
    expected = {
        "macro_f1": reference.f1_score(y, p >= 0.5, average="macro"),
        "weighted_f1": reference.f1_score(y, p >= 0.5, average="weighted"),
        "f1_negative": reference.f1_score(y, p >= 0.5, pos_label=0),
        "average_precision": reference.average_precision_score(y, p),
        "auc": reference.roc_auc_score(y, p),
        "brier": reference.brier_score_loss(y, p),
        "calibration_error": sum(abs((y - p)[bins == k].sum()) for k in range(10)) / len(y),
        "within_question_auc": np.average(
            [reference.roc_auc_score(y[g == k], p[g == k]) for k in (0, 1)], weights=pairs
        ),
    }
    assert {name: ours[name][0] for name in expected} == pytest.approx(expected)


def test_the_plateau_passes_over_a_narrow_peak():
    labels = np.array([0] * 10 + [1, 0, 0] + [1] * 10)
    scores = np.array([0.1] * 10 + [0.4, 0.69, 0.695] + [0.705] * 10)
    assert choose_threshold(labels, scores, "best") == 0.7
    assert 0.15 < choose_threshold(labels, scores, "plateau") < 0.4


def test_fusion_is_adopted_only_for_a_gain():
    labels, network = np.array([0, 0, 1, 1]), np.array([0.2, 0.6, 0.4, 0.8])
    assert choose_fusion(labels, network, labels.astype(float), "half") == (0.2, 0.5)
    assert choose_fusion(labels, network, 1.0 - labels, "half") == (0, 0.5)
    assert choose_fusion(labels, network, network, "best")[0] == 0
    close = np.array([0.2, 0.612, 0.618, 0.8])  # no threshold on the grid parts these
    assert choose_fusion(labels, close, np.full(4, 0.5), "best")[0] == 0


def test_our_solvers_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    design, weights = random.normal(size=(200, 5)), random.random(200)
    labels, penalties = (design[:, 0] + random.normal(size=200) > 0).astype(int), np.full(5, 4.0)
    solver = LogisticRegression(alpha=4, fit_intercept=False, tol=1e-9)
    expected = solver.fit(design, labels, weights).coef_[0]
    assert logistic(design, labels, penalties, weights) == pytest.approx(expected, abs=1e-4)
    bags_of_one = bagged_logistic(design, np.ones(200, int), labels, penalties)
    assert bags_of_one == pytest.approx(solver.fit(design, labels).coef_[0], abs=1e-4)
