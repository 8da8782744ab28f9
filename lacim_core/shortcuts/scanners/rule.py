"""The scanners that were found in the scans, as a rule that can be confirmed or dismissed."""

from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.networks.scanners import Scanners
from lacim_core.shortcuts import rules
from lacim_core.shortcuts.groups import counts, label_codes
from lacim_core.shortcuts.rules import Description, Proposal, Rule
from lacim_core.shortcuts.scanners import finding

ID = "scanner"
_FEWEST_EXCEPTIONS = 2  # With fewer, nothing tells the groups from the classes themselves.


def proposed(train: Samples) -> list[Proposal]:
    """One rule, or none if the scans do not fall into groups. It is the same for any seed."""
    scanners = Scanners()
    scanners.traces.start_from(train.spread(64).loaded().x)
    (traces,) = train.mapped(scanners.traces)
    k, gap = finding.clusters(traces, train.subject)
    if not k.any():
        return []

    def describe(x: Tensor) -> Tensor:
        return scanners.standardised(scanners.traces(x))

    y, standard = label_codes(train.y), scanners.standardise_by(traces)
    weight, bias = finding.discriminant(standard, k)
    margin = -(standard @ weight + bias).topk(2).values.diff()[:, 0]
    description = Description("technical traces", describe, slice(None), standard)
    rule = Rule(description, weight, bias, k, margin, rules.usual_contexts(k, y, len(bias)))
    exceptions = len(k) - int(counts(k, y, len(bias)).amax(0).sum())
    measures = {"strength": rules.strength(k, y), "gap": gap}
    names = tuple(f"scanner {number + 1}" for number in range(len(bias)))
    return [
        Proposal(ID, rule, ID, "full" if exceptions >= _FEWEST_EXCEPTIONS else "none", measures=measures, names=names)
    ]
