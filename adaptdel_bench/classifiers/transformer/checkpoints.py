"""Training state on disk, so that an interrupted run goes on where it stopped."""

import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from adaptdel_bench.errors import InputError
from adaptdel_bench.files import read_versioned, write_versioned

_KIND, _VERSION = "transformer-checkpoint", 1


@dataclass
class TrainingState:
    """How far a run has come. `history` has one entry for each finished epoch."""

    step: int = 0
    loss_sum: float = 0.0
    best_epoch: int | None = None
    history: list[dict[str, float]] = field(default_factory=list)


class Checkpoints:
    """Keeps the latest checkpoint of the run named by `key`, and ignores that of any other run."""

    def __init__(self, folder: Path, key: str) -> None:
        self._folder = folder
        self._index = folder / "state.json"
        self._key = key

    def save(
        self,
        state: TrainingState,
        weights: dict[str, Tensor],
        best: dict[str, Tensor],
        optimizer: torch.optim.Optimizer,
    ) -> None:
        tensors = {f"weights/{name}": value for name, value in weights.items()}
        tensors |= {f"best/{name}": value for name, value in best.items()}
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
        self._folder.mkdir(parents=True, exist_ok=True)
        # The index is switched only once the new file is whole, so a crash leaves a usable pair.
        path = self._tensor_file(state)
        save_file({name: value.detach().cpu().contiguous() for name, value in tensors.items()}, path)
        write_versioned(self._index, _KIND, _VERSION, {"key": self._key, "state": asdict(state)})
        for old in self._folder.glob("*.safetensors"):
            if old != path:
                old.unlink()

    def restore(
        self, weights: dict[str, Tensor], optimizer: torch.optim.Optimizer
    ) -> tuple[TrainingState, dict[str, Tensor]]:
        """Fills `weights` and `optimizer`, and gives the state and the best weights so far."""
        try:
            index = read_versioned(self._index, _KIND, _VERSION)
            if index["key"] != self._key:
                return TrainingState(), {}
            state = TrainingState(**index["state"])
            tensors = {name: value.clone() for name, value in load_file(self._tensor_file(state)).items()}
        except (InputError, KeyError, TypeError, OSError, SafetensorError):
            return TrainingState(), {}
        best: dict[str, Tensor] = {}
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, name = key.split("/", 1)
            if group == "weights":
                weights[name].detach().copy_(value)
            elif group == "best":
                best[name] = value
            else:
                number, moment = name.split("/")
                moments.setdefault(int(number), {})[moment] = value
        optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
        return state, best

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _tensor_file(self, state: TrainingState) -> Path:
        return self._folder / f"{self._key}-{state.step}-{len(state.history)}.safetensors"
