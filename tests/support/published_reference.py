"""The published model in plain NumPy, with one sub-layer per band as in the paper."""

import numpy as np

SATURATED = 255


def get_neighbors(plane):
    """Return the four shifted copies of `plane`, with zeros outside it."""
    padded = np.pad(plane, 1)
    return [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]


def split_bands(gray, band_count):
    bands = gray.astype(int) * band_count // 256
    return np.array([bands == band for band in range(band_count)])


def recharge_sub_layer(memory, recharge_step, iteration_count):
    memory, is_active = memory.copy(), memory == SATURATED
    for _ in range(iteration_count):
        is_reached = np.any(get_neighbors(is_active), axis=0) & ~is_active & (memory > 0)
        memory[is_reached] = np.minimum(memory[is_reached] + recharge_step, SATURATED)
        is_active |= is_reached
    return memory


def average_members(values, is_member, iteration_count):
    values = np.where(is_member, values, 0.0)
    counts = 1 + np.sum(get_neighbors(is_member.astype(int)), axis=0)
    for _ in range(iteration_count):
        values = np.where(is_member, (values + np.sum(get_neighbors(values), axis=0)) / counts, 0.0)
    return values


class ReferenceModel:
    def __init__(self, layers):
        self.layers, self.sub_layers, self.memories = layers, None, None

    def process_frame(self, gray):
        """Return the outputs of layers 0, 1 and 2, and layer 3's charge before its threshold."""
        layers, iteration_count = self.layers, self.layers.inner_iterations
        sub_layers = split_bands(gray, layers.band_count)
        if self.memories is None:
            self.sub_layers, self.memories = sub_layers, np.zeros(sub_layers.shape, int)
        discharged = np.maximum(self.memories - layers.discharge_step, 0)
        memories = np.where(sub_layers, np.where(self.sub_layers, discharged, SATURATED), 0)
        self.memories = np.array([recharge_sub_layer(m, layers.recharge_step, iteration_count) for m in memories])
        self.sub_layers = sub_layers
        permanence = np.maximum(self.memories.sum(axis=0), layers.permanence_threshold)
        means = sum(average_members(permanence, sub_layer, iteration_count) for sub_layer in sub_layers)
        charge = np.maximum(means, layers.charge_threshold)
        fused = average_members(charge, charge > layers.charge_threshold + 1e-9, iteration_count)
        return sub_layers.argmax(axis=0), permanence, charge, fused
