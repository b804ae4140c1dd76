"""In evaluation, the questions about one passage share its first self-attention."""

import numpy as np
import pytest

import nn
from models.fabir.reduction import ReductionLayer
from tests.models.compare import assert_same_gradients, gradients, shaken
from tests.models.fabir import samples


@pytest.mark.parametrize("reduction", [True, False])
def test_a_passage_that_questions_share_gives_the_same_values_and_gradients(device, reduction):
    batch = samples.batch([1, 0, 1, 2, 0])._replace(question=np.arange(30).reshape(5, 6) % 7)
    found = []
    for training in (True, False):
        model = shaken(samples.model(reduction=reduction)).train(training)
        p = nn.exp(model(batch))
        p.backward(np.random.default_rng(0).standard_normal(p.shape))
        found.append((p.numpy(), gradients(model)))
    np.testing.assert_allclose(found[0][0], found[1][0], atol=1e-12)
    assert_same_gradients(found[0][1], found[1][1])


@pytest.mark.parametrize(("training", "passages"), [(True, 4), (False, 2)])
def test_only_evaluation_reads_a_shared_passage_once(training, passages, monkeypatch):
    read, attend = [], ReductionLayer.decoupled_attention
    monkeypatch.setattr(ReductionLayer, "decoupled_attention", lambda *a: read.append(len(a[1])) or attend(*a))
    samples.model().train(training)(samples.batch([0, 0, 1, 0]))
    assert read == [passages, 4]
