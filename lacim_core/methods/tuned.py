"""Each method's defaults, as `benchmarks/tuning.py` chose them on validation digits."""

_PLAIN = {"learning_rate": 0.005, "weight_decay": 0.3}
_LATENT = {"learning_rate": 0.005, "label_weight": 300, "kl_weight": 1}

TUNED: dict[str, dict[str, float]] = {
    "lacim-anchored": {"learning_rate": 0.005, "balance": 0.5},
    "lacim-d": _LATENT | {"learning_rate": 0.002, "label_weight": 3000},
    "lacim-ds": _LATENT,
    "lacim-rex": _LATENT | {"learning_rate": 0.002, "penalty_weight": 10},
    "lacim-pooled": _LATENT,
    "erm": _PLAIN,
    "erm-adjusted": _PLAIN | {"learning_rate": 0.002},
    "erm-ds": _PLAIN | {"weight_decay": 0.01},
    "groupdro": {"learning_rate": 0.005, "group_rate": 0.01},
    "irm": {"learning_rate": 0.005, "penalty_weight": 10},
    "vrex": {"learning_rate": 0.005, "penalty_weight": 10},
    "dann": {"learning_rate": 0.002, "penalty_weight": 0.1},
    "mmd-aae": {"learning_rate": 0.005, "penalty_weight": 0.1},
    "diva": _LATENT,
    "svae": _LATENT,
    "cnbb": {"learning_rate": 0.002, "evenness": 1},
    "sda": _PLAIN,
}

# With the learned confounder, for every method that takes it and every shortcut.
ANCHORED: dict[str, float] = {"learning_rate": 0.005, "weight_decay": 0.3, "margin": 0.3, "z_dim": 4, "z_kl_weight": 3}
ANCHORED |= {"label_weight": 300, "kl_weight": 0.5, "swap_weight": 150, "invariance_weight": 3, "obedience_weight": 30}

# The weight that the brains give lacim-anchored is not for the others.
ANCHORED_ON_VOLUMES: dict[str, float] = {"invariance_weight": 3}

# For every method's heads on a frozen backbone, whatever the dataset.
ON_FEATURES: dict[str, float] = {"steps": 600, "batch_size": 64, "s_dim": 16, "z_dim": 8, "feature_noise": 2}
ON_FEATURES |= {"learning_rate": 0.002, "weight_decay": 1, "reconstruction_weight": 1, "z_kl_weight": 9}
# A head that is held back needs the exceptions in every batch.
ANCHORED_ON_FEATURES: dict[str, float] = {"balance": 1, "reconstruction_weight": 0.02, "z_kl_weight": 1}
ANCHORED_ON_FEATURES |= {"kl_weight": 0.3, "obedience_weight": 10}

_BY_INPUTS: dict[str, tuple[dict[str, float], dict[str, float]]] = {
    "volumes": ({}, ANCHORED_ON_VOLUMES),
    "features": (ON_FEATURES, ANCHORED_ON_FEATURES),
    # With an anchor the head is solved, and the steps train only Z and the decoder.
    "parts": (
        ON_FEATURES | {"feature_noise": 1.5, "steps": 300, "batch_size": 128},
        ANCHORED_ON_FEATURES | {"feature_noise": 0, "learning_rate": 0.005},
    ),
}
# The linear model has a penalty of its own.
_LINEAR: dict[str, float] = {"learning_rate": 0.05, "weight_decay": 0, "feature_noise": 0, "balance": 1, "margin": 0}


def of_method(method: str, anchored: bool) -> dict[str, float]:
    return TUNED.get(method, {}) | (ANCHORED if anchored else {})


def of_inputs(method: str, anchored: bool, inputs: str) -> dict[str, float]:
    """`inputs` are a source's kind, or a backbone's "features" or "parts"."""
    plain, with_anchor = _BY_INPUTS.get(inputs, ({}, {}))
    return plain | (with_anchor if anchored else {}) | (_LINEAR if method == "linear" else {})
