"""A trainer's state in one safetensors file, so that an interrupted run can go on."""

import hashlib
import json
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from lacim_core.data.record import checksum
from lacim_core.errors import InputError
from lacim_core.models.upgrade import stored_weights
from lacim_core.system.storage import check_format, write_bytes
from lacim_core.training.loop import Trainer

FORMAT = 2


def save(trainer: Trainer, path: Path) -> None:
    """Call only just after a report, when no loss is waiting to be averaged."""
    tensors = {f"weights/{name}": value for name, value in trainer.method.state_dict().items()}
    tensors |= {f"best/{name}": value for name, value in trainer.best.items()}
    for name, parameter in trainer.method.named_parameters():
        tensors |= {f"optimiser/{name}/{key}": value for key, value in trainer.optimiser.state[parameter].items()}
    state = json.dumps({"format": FORMAT, "step": trainer.step, "history": trainer.history})
    plain = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    write_bytes(path, safetensors.torch.save(plain, {"state": state, "checksum": _checksum(plain, state)}))


def restore(trainer: Trainer, path: Path) -> None:
    try:
        with safe_open(path, "pt") as file:
            about = file.metadata()
            state = json.loads(about["state"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 - not a dict
        check_format(state, FORMAT, path)
        if "checksum" in about and about["checksum"] != _checksum(tensors, about["state"]):
            raise ValueError("wrong checksum")
        if not trainer.method.solved:
            trainer.method.load_state_dict(stored_weights(_under(tensors, "weights/")))
        for name, parameter in trainer.method.named_parameters():
            # The fused optimiser walks raw memory, so each moment must take its parameter's layout.
            trainer.optimiser.state[parameter] = {
                key: parameter.detach().clone().copy_(value) if value.dim() else value.to(parameter.device)
                for key, value in _under(tensors, f"optimiser/{name}/").items()
            }
        trainer.best = stored_weights(_under(tensors, "best/"))
        trainer.step, trainer.history = state["step"], state["history"]
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged: delete it to train from the first step") from error


def _checksum(tensors: dict[str, Tensor], state: str) -> str:
    return hashlib.sha256((checksum(tensors) + state).encode()).hexdigest()


def _under(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
