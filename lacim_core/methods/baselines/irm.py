"""Invariant risk minimisation, IRMv1 (Arjovsky et al. 2019)."""

from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.methods.baselines.penalised import Penalised, PenaltyOptions


class Irm(Penalised):
    name = "irm"
    title = "IRM"
    summary = "Seeks features on which one classifier is the best in every environment."
    options_type = PenaltyOptions

    def penalty(self, outputs: Tensor, batch: Samples) -> Tensor:
        """The square of each environment's risk gradient with respect to a scale on the outputs, at scale 1.

        It is the mean product over distinct pairs of rows: a small batch's own square would add its variance.
        """
        predicted = outputs.softmax(1) if self.spec.classes else outputs
        gradient = ((predicted - self.label_vector(batch.y)) * outputs).sum(1)
        membership = self.membership(batch)
        pairs = membership.sum(0) * (membership.sum(0) - 1)
        squares = ((gradient @ membership).square() - gradient.square() @ membership) / pairs.clamp_min(1)
        return squares.sum() / (pairs > 0).sum().clamp_min(1)
