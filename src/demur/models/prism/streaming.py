"""Feed a PRISM-AH network one window at a time."""

import numpy as np
import torch

from demur.compute.torch_device import device
from demur.models.layers import Batch
from demur.models.neural import Network
from demur.models.prism.hub import Memory
from demur.signals.cache import Arrays


class Stream:
    """Gives the outputs that the whole recording would, in memory that does not grow."""

    def __init__(self, network: Network) -> None:
        self._network = network.eval()
        self._memory: Memory = {}
        self._log_weight, self._logit = -np.inf, 0.0

    def push(self, window: Arrays) -> Arrays:
        """One row of each input in; that window's outputs out, and the "probability" so far."""
        batch = Batch.of([{name: row[None] for name, row in window.items()}], device())
        with torch.inference_mode():
            outputs = self._network(batch, self._memory)
        found = {name: value[0].cpu().numpy() for name, value in outputs.items() if name != "logit"}
        # Attention pooling, as a running weighted mean.
        self._log_weight = np.logaddexp(self._log_weight, found["attention_score"])
        self._logit += np.exp(found["attention_score"] - self._log_weight) * (
            found["vote"] - self._logit
        )
        return found | {"probability": np.asarray(1 / (1 + np.exp(-self._logit)))}
