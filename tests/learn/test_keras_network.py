import numpy as np

from rplab.learn.keras_network import keras, keras_network


def test_steps_are_those_of_keras_own_nadam():
    ours, theirs = (keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]) for _ in "ab")
    theirs.set_weights(ours.get_weights())
    network = keras_network(ours, ours, rate=0.05, decay=0.1)
    network.restart_optimiser()
    nadam = keras.optimizers.Nadam(0.05, weight_decay=0.1)
    for gradient in np.random.default_rng(0).normal(size=(30, 8)).astype(np.float32):
        network.step(network.tensor(gradient))
        parts = [gradient[:6].reshape(3, 2), gradient[6:]]
        nadam.apply([keras.ops.convert_to_tensor(p) for p in parts], theirs.trainable_variables)
    for found, expected in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
