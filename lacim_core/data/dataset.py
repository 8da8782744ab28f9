"""A dataset: its three splits, and what a model must know of them."""

from dataclasses import dataclass, field
from typing import Any

from lacim_core.data.arrays import split_arrays
from lacim_core.data.inventory import Inventory
from lacim_core.data.priors import Priors
from lacim_core.data.samples import DataSpec, Samples


@dataclass(frozen=True)
class Dataset:
    """Training environments, held-out rows from the same environments, and a shifted test set.

    Make one with `from_arrays`. Each of `train`, `validation` and `test` has the tensors `x`, `y` and `environment`.

    >>> x = np.random.default_rng(0).random((60, 8, 8, 3))
    >>> lacim.Dataset.from_arrays(x, ["cat", "dog"] * 30).train.x.shape[1:]
    torch.Size([3, 8, 8])
    """

    spec: DataSpec
    train: Samples
    validation: Samples
    test: Samples
    priors: Priors | None = field(default=None, kw_only=True)  # what the environments were drawn from, if they were
    notes: tuple[str, ...] = field(default=(), kw_only=True)  # what a user should know of how it was put together
    inventory: Inventory | None = field(default=None, kw_only=True)  # the user's files that the rows' keys stand for
    # Whether the validation rows were only drawn from the training rows, so that a head that is solved may have them.
    spare_validation: bool = field(default=False, kw_only=True)
    caveat: str = field(default="", kw_only=True)  # how it differs from the data that a model trained on

    def __post_init__(self) -> None:
        seen: set[int] = set()
        parts = {"train": self.train, "validation": self.validation} if not self.is_only_test else {}
        for name, split in (parts | {"test": self.test}).items():
            if not len(split) or split.shape not in (self.spec.shape, self.spec.network_shape):
                raise ValueError(f"the {name} split is empty or not shaped {self.spec.shape}")
            if self.spec.classes and not 0 <= split.y.min() <= split.y.max() < len(self.spec.classes):
                raise ValueError(f"the {name} split has a label that is not a class")
            subjects = set(split.subject.tolist())
            if subjects & seen:
                raise ValueError(f"the {name} split shares subjects with another split")
            seen |= subjects

    @property
    def is_only_test(self) -> bool:
        """Data that is only scored has no rows for training or validation."""
        return not len(self.train) and not len(self.validation)

    @classmethod
    def from_arrays(
        cls,
        x: Any,
        y: Any,
        environment: Any = None,
        test_environment: Any = None,
        *,
        context: Any = None,
        ds: Any = None,
        subject: Any = None,
        kind: str | None = None,
    ) -> "Dataset":
        """Split arrays, tensors, lists or pandas columns that each have a row for every input.

        `x` holds (N, D) vectors in any units, or images or volumes in 0-1 or as uint8: (N, H, W), (N, C, H, W),
        (N, H, W, C) or (N, C, D, H, W). `kind` is "vectors", "features", "images" or "volumes"; by default it follows
        from the shape, and rows of 128 values or more are features. `y` holds labels, or floats to be predicted.

        `environment` says where each row came from, and `test_environment` which of those to hold out; without it the
        test is a random fifth. `context` is a recorded context, and `ds` holds (N, A) attributes for LaCIM-d_s. Rows
        of one `subject` stay in one split.

        >>> x = np.random.default_rng(0).normal(size=(90, 4))
        >>> site = ["north", "south", "new"] * 30
        >>> data = lacim.Dataset.from_arrays(x, x[:, 0] > 0, environment=site, test_environment="new")
        >>> data.spec.environments, len(data.test)
        (('north', 'south'), 30)
        """
        spec, parts, notes = split_arrays(x, y, environment, test_environment, context, ds, subject, kind)
        return cls(spec, *parts, notes=notes)
