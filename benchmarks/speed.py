"""Training and search against the paper's network, in one run: `python -m benchmarks.speed`.

Both networks train as anchored LaCIM on the default digits, in fp32, for the same steps and batches.
"""

import time
from collections.abc import Callable

import torch
from torch import Tensor

import lacim_core as lacim
from lacim_core.analysis.metrics import measure_of
from lacim_core.data.samples import Samples
from lacim_core.domains.digits.digits import Digits
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.system.devices import choose_device
from lacim_core.system.machine import reuse_freed_memory
from lacim_core.training.loop import Trainer

SEARCHED = 512


def trained(network: str) -> tuple[Model, Samples, float]:
    plan = Plan.of(lacim.Recipe(options={"network": network}))
    trainer = Trainer(plan, dataset := plan.dataset(), choose_device())
    while not trainer.done:
        trainer.advance()
    model, rate = trainer.model(), plan.method_options.steps * plan.method_options.batch_size / trainer.seconds
    accuracy = measure_of(model.logits(dataset.test.x), dataset.test)["accuracy"]
    print(f"train, {network}: {rate:,.0f} images/s, {trainer.seconds:.1f} s, test {accuracy:.1%}", flush=True)
    return model, dataset.test[:SEARCHED], rate


def papers_search(model: Model, x: Tensor) -> Tensor:
    """Section 7.9: the best of ten draws, then fifty steps of Adam. It gives S and Z side by side."""
    method, generator = model.latent_method, torch.Generator().manual_seed(0)
    q = method.posteriors(x)
    starts = q.loc[0] + q.scale[0] * torch.randn(10, *q.loc.shape[1:], generator=generator)
    nll = torch.stack([method.decoder.nll(*method.split(start), x) for start in starts])
    latent = starts[nll.argmin(0), torch.arange(len(x))].requires_grad_()
    optimiser = torch.optim.Adam([latent], lr=0.002, weight_decay=0.0002)
    for _ in range(50):
        (latent.grad,) = torch.autograd.grad(method.decoder.nll(*method.split(latent), x).sum(), latent)
        optimiser.step()
    return latent.detach()


def searched(name: str, model: Model, rows: Samples, search: Callable[[Tensor], Tensor]) -> float:
    search(rows.x[:8])
    started, latent = time.perf_counter(), search(rows.x)
    rate, method = len(rows) / (time.perf_counter() - started), model.latent_method
    nll = method.decoder.nll(*method.split(latent), rows.x).mean()
    accuracy = measure_of(method.classify(latent), rows)["accuracy"]
    print(f"search, {name}: {rate:,.0f} images/s, -log p(x|s,z) {nll:.1f}, test {accuracy:.1%}", flush=True)
    return rate


def lesson(seed: int) -> None:
    """What the Train page does by default."""
    result = lacim.train(lacim.Recipe(seed=seed, options=Digits.lesson_options)).result
    print(
        f"the digits lesson, seed {seed}: {result['seconds']:.1f} s, test {result['test']['accuracy']:.1%}", flush=True
    )


def main() -> None:
    reuse_freed_memory()
    print(f"{choose_device()}, {torch.get_num_threads()} threads")
    for seed in range(3):
        lesson(seed)
    (ours, rows, fast), (paper, _, slow) = trained("compact"), trained("paper")
    print(f"training is {fast / slow:.1f} times as fast")
    slow = searched(
        "the paper's", paper, rows, lambda x: torch.cat([papers_search(paper, part) for part in x.split(64)])
    )
    searches = {"50 steps": lambda x: ours.search(x).latent, "quick": lambda x: ours.quick_search(x).latent}
    for name, search in searches.items():
        print(f"  {searched(f'compact, {name}', ours, rows, search) / slow:.1f} times as fast")


if __name__ == "__main__":
    main()
