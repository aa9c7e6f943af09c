"""Layer 1's input: how far each pixel is from the background model, as a charge."""

import numpy as np

from stages.adaptive.background import MEDIAN, TOLERANCE
from stages.adaptive.banding import CHROMA_U, GRADIENT_X
from stages.frame import Array
from stages.jit import kernel
from stages.saturation import add_saturating, compute_distance, scale_fraction, scale_saturating, subtract_saturating


@kernel
def charge_feature_pair(
    first: int, features: Array, model: Array, extra_tolerance: float, gain: float, limit: float, charge: Array
) -> None:
    """Write the `charge` from the summed distances of features `first` and `first` + 1 outside their tolerances."""
    values, medians = features[first:].ravel(), model[MEDIAN, first:].ravel()
    tolerances, result = model[TOLERANCE, first:].ravel(), charge.ravel()
    next_values, next_medians, next_tolerances = (
        values[result.size :],
        medians[result.size :],
        tolerances[result.size :],
    )
    extra, gain_eighths, max_charge = np.uint8(min(extra_tolerance, 255)), np.uint8(8 * gain), np.uint8(limit)
    for index in range(result.size):
        excess = subtract_saturating(compute_distance(values[index], medians[index]), tolerances[index])
        next_excess = subtract_saturating(
            compute_distance(next_values[index], next_medians[index]), next_tolerances[index]
        )
        total = subtract_saturating(add_saturating(excess, next_excess), extra)
        result[index] = min(scale_saturating(total, gain_eighths), max_charge)


@kernel
def compute_stimulus(
    inputs: tuple[Array, ...],
    gain_change: float,
    shadow_ratio: float,
    tuning: Array,
    stimulus: Array,
    contrast: Array,
    texture_change: Array,
) -> None:
    """Write each pixel's `stimulus`, and the half-size `texture_change`, which is the charge from gradients alone.

    Light that changes the exposure by the fraction `gain_change` is rarely uniform, so the tolerances grow with it.
    Pixels no darker than `shadow_ratio` times the background may be shadow, and are attenuated.
    """
    bands, features, model, feature_model = inputs
    constants, half_width = tuning[0], features.shape[2]
    chroma_change = np.empty(texture_change.shape, np.uint8)
    charge_feature_pair(
        CHROMA_U,
        features,
        feature_model,
        constants.chroma_light_factor * gain_change,
        constants.chroma_gain,
        constants.chroma_max_charge,
        chroma_change,
    )
    charge_feature_pair(
        GRADIENT_X,
        features,
        feature_model,
        constants.gradient_light_factor * gain_change,
        constants.gradient_gain,
        constants.gradient_max_charge,
        texture_change,
    )
    is_deep = shadow_ratio < 1
    min_ratio = np.uint16(
        256 * (shadow_ratio + constants.deep_shadow_offset if is_deep else constants.shadow_min_ratio)
    )
    shadow_gain = np.uint8(8 * (constants.deep_shadow_gain if is_deep else constants.shadow_gain))
    outline_factor = np.uint16(
        256 * min(1.0, constants.deep_shadow_outline_factor if is_deep else constants.shadow_outline_factor)
    )
    bright_gain, dark_gain = np.uint8(8 * constants.bright_gain), np.uint8(8 * constants.dark_gain)
    relative = np.uint16(256 * min(1.0, constants.luma_relative_tolerance + constants.luma_light_factor * gain_change))
    # Each half-size charge fills both bytes of a word, which doubles the row's width.
    lit_pairs, shaded_pairs = np.empty(half_width, np.uint16), np.empty(half_width, np.uint16)
    lit_charge, shaded_charge = lit_pairs.view(np.uint8), shaded_pairs.view(np.uint8)
    color_pairs = np.empty(half_width, np.uint16)
    colors, color_threshold = color_pairs.view(np.uint8), np.uint8(constants.color_threshold)
    min_difference, difference_fraction = (
        np.uint8(constants.rim_min_difference),
        np.uint16(256 * constants.rim_relative_difference),
    )
    for row in range(len(bands)):
        if row % 2 == 0:
            chromas, gradients = chroma_change[row // 2], texture_change[row // 2]
            for column in range(half_width):
                chroma, gradient = chromas[column], gradients[column]
                color_pairs[column] = np.uint16(0x8080 * (chroma > color_threshold))
                lit_pairs[column] = np.uint16(257 * add_saturating(chroma, gradient))
                shaded_pairs[column] = np.uint16(257 * add_saturating(chroma, scale_fraction(gradient, outline_factor)))
        values, medians, tolerances, result = bands[row], model[MEDIAN, row], model[TOLERANCE, row], stimulus[row]
        for column in range(values.size):
            value, median = values[column], medians[column]
            tolerance = add_saturating(tolerances[column], scale_fraction(median, relative))
            excess = subtract_saturating(compute_distance(value, median), tolerance)
            is_bright, is_dark = value > add_saturating(median, tolerance), value < scale_fraction(median, min_ratio)
            gain = bright_gain if is_bright else dark_gain if is_dark else shadow_gain
            lit, shaded = lit_charge[column], shaded_charge[column]
            result[column] = add_saturating(scale_saturating(excess, gain), lit if is_bright | is_dark else shaded)
        result = contrast[row]
        for column in range(values.size):
            tolerance = add_saturating(min_difference, scale_fraction(medians[column], difference_fraction))
            result[column] = np.uint8(colors[column] | (compute_distance(values[column], medians[column]) > tolerance))
