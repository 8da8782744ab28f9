"""Latent swaps of the pretrained digit models, judged by rules and a classifier that it has never met."""

import numpy as np
from sklearn.svm import SVC
from torch import Tensor

import lacim_core as lacim
from lacim_core.analysis import interventions
from lacim_core.domains.digits import mnist
from lacim_core.domains.digits.digits import Digits


def judge_swaps(model: lacim.Model) -> dict[str, float]:
    """Each test image gets the Z of one in another colour. An SVM trained on the grey training digits reads 0-9."""
    source, test, grey = model.source, model.plan.dataset().test, mnist.bundled()
    assert isinstance(source, Digits) and test.context is not None
    donor = interventions.donors(test)
    swapped = model.swap(test.x, test.x[donor])
    judge = SVC().fit(grey.images[grey.train].flatten(1).numpy() / 255, grey.digits[grey.train].numpy())

    def recognised(x: Tensor) -> float:
        return float(
            np.mean(judge.predict(source.cue.read(x)[0].flatten(1).numpy()) == grey.digits[test.subject].numpy())
        )

    return {
        "takes the donor's colour": float((source.read_context(swapped) == test.context[donor]).float().mean()),
        "digit read after the swap": recognised(swapped),
        "digit read in the original": recognised(test.x),
    }


if __name__ == "__main__":
    for model in ("digits-lacim-d-learned", "digits-lacim-anchored"):
        for name, share in judge_swaps(lacim.load(model)).items():
            print(f"{model}, {name}: {share:.1%}")
