"""A ReLU network. Training needs JAX; the fitted network is NumPy arrays, and predicts without it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from wildfire_gis.arrays import Array
from wildfire_gis.errors import InputError, import_extra, lookup_option
from wildfire_gis.features.rows import Rows
from wildfire_gis.features.targets import Task
from wildfire_gis.models.archive import stored
from wildfire_gis.models.learner import Learner
from wildfire_gis.models.linear import Linear, Scaling

# By default, training ends at whichever limit comes first.
DEFAULT_MAX_STEPS = 6000
DEFAULT_MAX_EPOCHS = 30


@stored("network")
@dataclass(frozen=True)
class Network:
    """A fitted multilayer perceptron."""

    scaling: Scaling = field(metadata={"key": "scaling"})
    layers: tuple[Linear, ...] = field(metadata={"key": "layers"})
    sigmoid: bool = field(metadata={"key": "sigmoid"})  # whether the last layer gives log odds

    def predict(self, values: Array) -> Array:
        """Return the score or amount for each row of `values`."""
        values = self.scaling(values)
        for layer in self.layers[:-1]:
            values = np.maximum(layer(values), 0)
        output = self.layers[-1](values)[:, 0].astype(float)
        return expit(output) if self.sigmoid else output


def fit_network(rows: Rows, task: Task, params: Mapping[str, Any], seed: int) -> Network:
    """Train a multilayer perceptron on standardized columns."""
    for module in ("jax", "optax"):
        import_extra(module, extra="network", needed_for="Fitting the model 'network'")
    from wildfire_gis.models.network_training import OPTIMIZERS, TrainingConfig, train_layers

    lookup_option("model.params.optimizer", params["optimizer"], OPTIMIZERS)
    if params["dropout"] >= 1:
        raise InputError(f"model.params.dropout is {params['dropout']}, but it is a fraction and must be below 1.")
    batch_size = min(params["batch_size"], len(rows))
    epochs = params["epochs"]
    if epochs is None:
        epochs = min(DEFAULT_MAX_EPOCHS, math.ceil(DEFAULT_MAX_STEPS * batch_size / len(rows)))
    elif epochs < 1 or epochs % 1:
        raise InputError(f"model.params.epochs is {epochs}, but it must be a whole number of 1 or more.")

    sigmoid = task != "amounts"
    scaling = Scaling.fit(rows.values)
    y_mean = 0 if sigmoid else rows.y.mean()
    y_std = 1 if sigmoid else rows.y.std()
    config = TrainingConfig(
        tuple(params["layers"]), params["optimizer"], params["learning_rate"], params["dropout"], batch_size, sigmoid
    )
    layers = train_layers(config, scaling(rows.values), (rows.y - y_mean) / y_std, int(epochs), seed)
    matrix, offset = layers[-1]
    if not np.isfinite(matrix).all():
        raise InputError(f"The network diverged with model.params.learning_rate = {params['learning_rate']}. Lower it.")
    hidden_layers = [Linear(*layer) for layer in layers[:-1]]
    output_layer = Linear(matrix * y_std, offset * y_std + y_mean)
    return Network(scaling, (*hidden_layers, output_layer), sigmoid)


NETWORK = Learner(
    fit_network,
    defaults={
        "layers": (64, 32),
        "dropout": 0.1,
        "optimizer": "adam",
        "learning_rate": 0.001,
        "batch_size": 64,
        "epochs": None,
    },
    most_rows=80_000,
)
