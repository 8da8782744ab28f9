"""The paper's CE X, d_s → Y (section 7.10)."""

from torch import Tensor, nn

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.attributes import Attributes
from lacim_core.methods.base import Method, Step
from lacim_core.methods.options import Options


class ErmDs(Method):
    """A new input's d_s is unknown, so its features are averaged over the training environments', as in LaCIM-d_s."""

    name = "erm-ds"
    title = "Classifier with attributes"
    summary = "A plain classifier that also sees the attributes d_s in training."
    options_type = Options

    def __init__(self, spec: DataSpec, options: Options) -> None:
        super().__init__(spec, options)
        self.attributes = Attributes(spec, self.networks)
        self.head = nn.Linear(self.encoder.width + self.attributes.width, options.s_dim)

    def adapt(self, train: Samples) -> Samples:
        self.attributes.fit(train)
        return train

    def features(self, x: Tensor) -> Tensor:
        return self.head(self.attributes.beside_each(self.encoder(x))).mean(0)

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        features = self.head(self.attributes.beside(self.encoder(batch.x), batch.ds))
        return {"label": self.label_loss(self.classifier(features), batch.y).mean()}
