"""A trial's state on disk, as tensors and plain values: loading it runs no code from it."""

import random
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from algos.parts.state import Stateful
from bench.harness.trial import Trial
from bench.store.files import atomic_writer

CHECKPOINT_FORMAT = 1
COST_SHARE = 0.04
"""Saving waits longer than asked, if it would otherwise take more than this share of the time."""
LONGEST_WAIT_SECONDS = 1800


class DamagedCheckpointError(Exception):
    pass


class Checkpoint:
    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self._seconds = path, seconds
        self._due = time.monotonic() + seconds

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, trial: Trial) -> None:
        started = time.monotonic()
        state = {"trial": trial.state_dict(), "generators": _GlobalGenerators().state_dict()}
        try:
            with atomic_writer(self.path) as file:
                torch.save({"format": CHECKPOINT_FORMAT, **state}, file)
        finally:
            affordable = min((time.monotonic() - started) / COST_SHARE, LONGEST_WAIT_SECONDS)
            self._due = time.monotonic() + max(self._seconds, affordable)

    def restore(self, trial: Trial) -> None:
        """Go on from the file, if there is one. After an error the trial is of no further use."""
        if not self.path.exists():
            return
        try:
            with zipfile.ZipFile(self.path) as archive:  # torch writes checksums, but reads none.
                if archive.testzip() is not None:
                    raise ValueError("a checksum is wrong")
            saved = torch.load(self.path, map_location=trial.agent.spec.device, weights_only=True)
            if saved["format"] != CHECKPOINT_FORMAT:
                raise ValueError(f"it has format {saved['format']}")
            trial.load_state_dict(saved["trial"])
            _GlobalGenerators().load_state_dict(saved["generators"])
        except Exception as error:
            aside = self.path.replace(self.path.with_name(f"{self.path.name}.damaged"))
            cause = str(error).partition("\n")[0][:100] or type(error).__name__
            raise DamagedCheckpointError(
                f"its checkpoint is damaged ({cause}), so it starts again. The file is now {aside}"
            ) from error


class _GlobalGenerators(Stateful):
    """For agents that draw from them."""

    def __init__(self) -> None:
        self.python, self.torch = random.getstate(), torch.default_generator
        self.numpy: Any = np.random.get_state(legacy=False)
        if torch.cuda.is_initialized():
            self.card = torch.cuda.default_generators[torch.cuda.current_device()]

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        random.setstate(self.python)
        np.random.set_state(self.numpy)
