"""A trial's state on disk, as tensors and plain values: loading it runs no code from it."""

import errno
import pickle
import random
import time
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from algos.parts.state import Stateful
from bench.errors import one_line
from bench.store.files import atomic_writer
from bench.training.loop import Trial

CHECKPOINT_FORMAT = 1
COST_SHARE = 0.04
"""Saving waits longer than asked, if it would otherwise take more than this share of the time."""
LONGEST_WAIT_SECONDS = 1800


class DamagedCheckpointError(Exception):
    pass


class UnreadCheckpointError(Exception):
    """The file may well be sound, so it is kept for the next attempt."""


class Checkpoint:
    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self._seconds = path, seconds
        self._due = time.monotonic() + seconds
        self.inputs: dict[str, dict[str, str]] = {}
        """What the task and the algorithm have read so far. It is saved and restored too."""

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, trial: Trial) -> None:
        started = time.monotonic()
        state = {"trial": trial.state_dict(), "generators": _GlobalRngs().state_dict()}
        try:
            with atomic_writer(self.path) as file:
                torch.save({"format": CHECKPOINT_FORMAT, "inputs": self.inputs, **state}, file)
        finally:
            affordable = min((time.monotonic() - started) / COST_SHARE, LONGEST_WAIT_SECONDS)
            self._due = time.monotonic() + max(self._seconds, affordable)

    def restore(self, trial: Trial) -> None:
        """Go on from the file, if there is one. After an error the trial is of no further use."""
        if not self.path.exists():
            return
        try:
            saved = self._read(trial.agent.spec.device)
            if saved["format"] != CHECKPOINT_FORMAT:
                raise ValueError(f"it has format {saved['format']}")
            trial.load_state_dict(saved["trial"])
            _GlobalRngs().load_state_dict(saved["generators"])
            self.inputs = saved.get("inputs", {})
        except DamagedCheckpointError:
            raise
        except Exception as error:
            raise UnreadCheckpointError(
                f"its checkpoint could not be loaded ({one_line(error)[:200]}). It is kept for the "
                f"next attempt; to start again, delete {self.path.name}"
            ) from error

    def _read(self, device: torch.device) -> Any:
        try:
            _verify_checksums(self.path)
            return torch.load(self.path, map_location=device, weights_only=True)
        except (zipfile.BadZipFile, pickle.UnpicklingError) as error:
            aside = self.path.replace(self.path.with_name(f"{self.path.name}.damaged"))
            cause = str(error).partition("\n")[0][:100] or type(error).__name__
            raise DamagedCheckpointError(
                f"its checkpoint is damaged ({cause}), so it starts again. The file is now {aside}"
            ) from error


def _verify_checksums(path: Path) -> None:
    """torch writes them, but reads none."""
    try:
        with zipfile.ZipFile(path) as archive:
            is_encrypted = any(member.flag_bits & 1 for member in archive.infolist())
            is_sound = not is_encrypted and archive.testzip() is None
    except OSError as error:
        if error.errno != errno.EINVAL:  # That is a seek to a damaged offset.
            raise
        is_sound = False
    except (EOFError, ValueError, NotImplementedError, OverflowError, zlib.error):  # Bad headers.
        is_sound = False
    if not is_sound:
        raise zipfile.BadZipFile("a checksum is wrong")


class _GlobalRngs(Stateful):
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
