"""The RPL paper's fully connected network, in Keras."""

import numpy as np

from rplab.data.samples import Samples
from rplab.learn.detectors.neural import OUTPUTS, NeuralDetector
from rplab.learn.keras_network import keras, keras_network
from rplab.learn.network import Network, Tensor


class DnnDetector(NeuralDetector):
    """Two ReLU layers of 50, trained by Nadam on the cross-entropy.

    The paper has one sigmoid output. We use a logit for each class, which gives the same binary
    cross-entropy: over a single logit, the softmax of distillation would be constant.
    """

    def build(self, seed: int) -> Network:
        width = int(self.options["width"])
        hidden = [
            keras.layers.Dense(width, "relu", kernel_initializer=keras.initializers.HeUniform(s))
            for s in (seed, seed + 1)
        ]
        output = keras.layers.Dense(OUTPUTS, kernel_initializer="zeros")
        model = keras.Sequential([keras.Input((self.input_count,)), *hidden, output])
        self.lasso_factors = np.ones(hidden[0].count_params())

        def last_hidden(rows: Samples) -> Tensor:
            values = keras.ops.take(self.inputs(rows), rows.rows, axis=0)
            for layer in hidden:
                values = layer.call(values)  # Keras's checks in __call__ cost more than the layer.
            return values

        def forward(rows: Samples) -> Tensor:
            return output.call(last_hidden(rows))[:, : self.classes]

        network = keras_network(model, forward, self.options["rate"], self.options["decay"])
        network.last_hidden = last_hidden
        return network
