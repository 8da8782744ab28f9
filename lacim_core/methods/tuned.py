"""Each method's defaults, as `benchmarks/tuning.py` chose them on validation digits."""

_PLAIN = {"learning_rate": 0.005, "weight_decay": 0.3}
_LATENT = {"learning_rate": 0.005, "label_weight": 300, "kl_weight": 1}

TUNED: dict[str, dict[str, float]] = {
    "lacim-anchored": {"learning_rate": 0.005, "balance": 0.5},
    "lacim-d": _LATENT | {"learning_rate": 0.002},
    "lacim-ds": _LATENT,
    "lacim-rex": _LATENT | {"learning_rate": 0.002, "penalty_weight": 1},
    "lacim-pooled": _LATENT,
    "erm": _PLAIN,
    "erm-adjusted": _PLAIN | {"learning_rate": 0.002},
    "erm-ds": _PLAIN,
    "groupdro": {"learning_rate": 0.005, "group_rate": 0.01},
    "irm": {"learning_rate": 0.005, "penalty_weight": 1},
    "vrex": {"learning_rate": 0.005, "penalty_weight": 1},
    "dann": {"learning_rate": 0.002, "penalty_weight": 0.1},
    "mmd-aae": {"learning_rate": 0.005, "penalty_weight": 0.1},
    "diva": _LATENT,
    "svae": _LATENT,
    "cnbb": {"learning_rate": 0.002, "evenness": 1},
    "sda": _PLAIN,
}

# For heads on a frozen backbone, whatever the dataset. `benchmarks/tuning_pets.py` chose the rates and decays.
ON_FEATURES: dict[str, float] = {"steps": 600, "batch_size": 64, "s_dim": 16, "z_dim": 8}
ON_FEATURES |= {"reconstruction_weight": 1, "z_kl_weight": 9}
TUNED_ON_FEATURES: dict[str, dict[str, float]] = {
    "erm": {"learning_rate": 0.005, "weight_decay": 0.01},
    "erm-adjusted": {"learning_rate": 0.0005, "weight_decay": 10},
    "groupdro": {"learning_rate": 0.0005, "weight_decay": 10},
    "lacim-anchored": {"learning_rate": 0.005, "weight_decay": 1},
}
