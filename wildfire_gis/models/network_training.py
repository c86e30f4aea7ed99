"""Train the network with JAX and optax. Each epoch is one compiled loop, so small batches are cheap."""

import math
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from scipy.special import logit

from wildfire_gis.arrays import Array

type Layers = list[tuple[Any, Any]]  # (matrix, offset)
OPTIMIZERS = {"adam": optax.adam, "rmsprop": optax.rmsprop}


class TrainingConfig(NamedTuple):
    """The hyperparameters that the compiled loop is specialized on."""

    widths: tuple[int, ...]
    optimizer: str
    learning_rate: float
    dropout: float
    batch_size: int
    sigmoid: bool

    def create_optimizer(self) -> Any:
        """Create the optax gradient transformation."""
        return optax.flatten(OPTIMIZERS[self.optimizer](self.learning_rate))


def train_layers(config: TrainingConfig, values: Array, y: Array, epochs: int, seed: int) -> Layers:
    """Initialize the layers, train them on `values` and `y`, and return them as NumPy arrays."""
    rng = np.random.default_rng(seed)
    layers = [
        (rng.normal(0, math.sqrt(1 / inputs), (inputs, outputs)).astype(np.float32), np.zeros(outputs, np.float32))
        for inputs, outputs in pairwise([values.shape[1], *config.widths, 1])
    ]
    layers[-1][1][:] = logit(y.mean()) if config.sigmoid else 0
    state = layers, config.create_optimizer().init(layers)

    # Padding to a power of two lets folds of different lengths share one compilation. Padded rows have weight 0.
    step_count = math.ceil(len(y) / config.batch_size)
    shape = 2 ** math.ceil(math.log2(step_count)), config.batch_size
    rows = np.column_stack([values, y, np.ones(len(y))]).astype(np.float32)
    for _ in range(epochs):
        shuffled_rows = np.zeros((math.prod(shape), rows.shape[1]), dtype=np.float32)
        shuffled_rows[: len(y)] = rows[rng.permutation(len(y))]
        dropout_widths = config.widths if config.dropout else ()
        dropout_masks = [_draw_dropout_mask(rng, (*shape, width), config.dropout) for width in dropout_widths]
        # Waiting for each epoch keeps the shuffled rows from queuing up in memory.
        state = jax.device_get(_run_epoch(config, state, shuffled_rows.reshape(*shape, -1), dropout_masks, step_count))
    return state[0]


def _draw_dropout_mask(rng: np.random.Generator, shape: tuple[int, ...], dropout: float) -> Array:
    return rng.random(shape, dtype=np.float32) >= dropout


@partial(jax.jit, static_argnums=0)
def _run_epoch(config: TrainingConfig, state: Any, batches: Any, dropout_masks: list[Any], step_count: Any) -> Any:
    def run_step(index: Any, state: Any) -> Any:
        layers, optimizer_state = state
        gradient = jax.grad(_compute_loss)(layers, config, batches[index], [mask[index] for mask in dropout_masks])
        updates, optimizer_state = config.create_optimizer().update(gradient, optimizer_state)
        return optax.apply_updates(layers, updates), optimizer_state

    return jax.lax.fori_loop(0, step_count, run_step, state)


def _compute_loss(layers: Layers, config: TrainingConfig, batch: Any, dropout_masks: list[Any]) -> Any:
    values = batch[:, :-2]
    y = batch[:, -2]
    weight = batch[:, -1]
    for depth, (matrix, offset) in enumerate(layers[:-1]):
        values = jax.nn.relu(values @ matrix + offset)
        if dropout_masks:
            values *= dropout_masks[depth] / (1 - config.dropout)
    output = (values @ layers[-1][0] + layers[-1][1])[:, 0]
    losses = optax.sigmoid_binary_cross_entropy(output, y) if config.sigmoid else (output - y) ** 2
    return (weight * losses).mean()
