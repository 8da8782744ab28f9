"""`preset=paper`: the paper's networks and optimiser settings."""

from typing import Any

from lacim_core.data.source import Source

# Learning rate and weight decay on Colored MNIST: Table 13, and section 7.11 for LaCIM-REx.
_DIGIT_RATES = {
    "erm": (0.1, 5e-5),
    "erm-ds": (0.2, 5e-4),
    "mmd-aae": (0.01, 1e-4),
    "dann": (0.1, 2e-4),
    "diva": (0.001, 1e-5),
    "lacim-ds": (0.1, 1e-4),
    "lacim-d": (0.01, 2e-4),
    "lacim-rex": (0.1, 2e-4),
}
_DIGIT_STEPS = round(80 * 3600 / 256)  # 80 epochs of the bundled training digits
# The paper's search minimises a mean over a batch's values, so against our sum its weight decay is that much larger.
_SEARCH_DECAY, _SEARCH_BATCH = 0.0002, 256


def paper_preset(source: Source, method: str, generative: bool) -> dict[str, Any]:
    """Defaults for whichever of these options the method has. One that Table 13 omits takes its nearest relative's."""
    common, values = {"network": "paper", "schedule": "constant"}, source.input_values
    if own := source.paper_settings():
        return common | dict(own)
    rate, decay = _DIGIT_RATES.get(method, _DIGIT_RATES["lacim-ds" if generative else "erm"])
    # These rates suit a loss whose terms are means over pixels and dimensions, where ours are sums.
    weights = {"reconstruction_weight": 1 / values, "kl_weight": 1 / 64, "z_kl_weight": 1 / 64}
    weights |= {"invariance_weight": 1 / 64}
    weights |= {"label_weight": 1, "swap_weight": 1, "environment_weight": 1, "obedience_weight": 0.1}
    weights |= {"search_decay": _SEARCH_DECAY * _SEARCH_BATCH * values}
    optimiser = {"optimiser": "sgd", "learning_rate": rate, "weight_decay": decay, "batch_size": 256}
    return common | weights | optimiser | {"steps": _DIGIT_STEPS, "s_dim": 32, "z_dim": 32}
