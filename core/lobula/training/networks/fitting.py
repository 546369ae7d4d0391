"""The training loop and checkpoints of the convolutional networks. Needs PyTorch."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

log = logging.getLogger(__name__)


def fit_network(
    network: nn.Module,
    compute_loss: Callable[[torch.Tensor], torch.Tensor],
    example_count: int,
    epoch_count: int,
    batch_size: int,
    learning_rate: float,
    weight_decay: float = 0.05,
) -> None:
    """Train with AdamW and a one-cycle schedule. `compute_loss` takes a batch's indices."""
    network.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=weight_decay, fused=True)
    batch_count = example_count // batch_size
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, learning_rate, epoch_count * batch_count, pct_start=0.1, anneal_strategy="linear"
    )
    start = time.process_time()
    for epoch in range(1, epoch_count + 1):
        mean_loss = 0.0
        for indices in torch.randperm(example_count).split(batch_size)[:batch_count]:
            loss = compute_loss(indices)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            mean_loss += loss.item() / batch_count
        log.info("epoch %d: loss %.4f, %.0f CPU s", epoch, mean_loss, time.process_time() - start)
    network.eval()


def run_channels_last(network: nn.Module, inputs: torch.Tensor) -> torch.Tensor:
    """Run `network` on `inputs` in channels-last layout, which CPUs convolve faster.

    It uses float32: bfloat16 is emulated on many processors, and is then 20 times slower.
    """
    return network(inputs.contiguous(memory_format=torch.channels_last))


def load_or_train(
    build: Callable[[], nn.Sequential],
    train: Callable[[nn.Sequential], None],
    checkpoint: Path,
    seed: int,
) -> nn.Sequential:
    """Return the network in `checkpoint`, training and saving it first if the file is missing."""
    torch.manual_seed(seed)
    network = build()
    if checkpoint.exists():
        network.load_state_dict(torch.load(checkpoint, weights_only=True))
    else:
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        train(network)
        torch.save(network.state_dict(), checkpoint)
    return network.to(memory_format=torch.channels_last).eval()


def enable_epoch_logging() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lobula.training").setLevel(logging.INFO)
