"""Layer 1's input: how far each pixel is from the background model, as a charge."""

import numpy as np

from stages.adaptive.background import MEDIAN, TOLERANCE
from stages.adaptive.banding import CHROMA_U, GRADIENT_X
from stages.frame import Array
from stages.jit import kernel
from stages.saturation import add_saturating, compute_distance, scale_fraction, scale_saturating, subtract_saturating

# Charge per band outside the tolerance, maximum charge, and extra tolerance per unit of exposure change.
CHROMA_RESPONSE = 6.0, 200.0, 20.0
GRADIENT_RESPONSE = 11.0, 190.0, 5.0
LUMA_GAIN = 4.0
RELATIVE_TOLERANCE = 0.02  # Extra luma tolerance, as a fraction of the background.
RELATIVE_TOLERANCE_PER_EXPOSURE_CHANGE = 0.7

# For pixels that may be shadow: the charge per band of luma, and the fraction of the gradients' charge that is kept.
LIGHT_SHADOW_RESPONSE = 0.8, 0.5
DEEP_SHADOW_RESPONSE = 0.3, 0.55
LIGHT_SHADOW_RATIO = 0.6  # The darkest shadow, relative to the background, of a scene without deep shadows.
DEEP_SHADOW_MARGIN = 0.02

# Bits of the plane `contrast`, which marks the pixels that differ from the background by themselves.
# The lowest bit marks a restless background instead.
RESTLESS_BACKGROUND, LUMA_CONTRAST, COLOR_CONTRAST = 1, 2, 128
MIN_RESTLESS_TOLERANCE = 36
MIN_LUMA_CONTRAST = 5
MIN_RELATIVE_CONTRAST = 20  # 256ths of the background, added to MIN_LUMA_CONTRAST.
MIN_COLOR_CHARGE = 120


@kernel
def charge_feature_pair(
    first: np.int64, features: Array, model: Array, response: tuple[float, ...], exposure_change: float, charge: Array
) -> None:
    """Write the `charge` from the summed distances of features `first` and `first` + 1 outside their tolerances."""
    values, medians = features[first:].ravel(), model[MEDIAN, first:].ravel()
    tolerances, result = model[TOLERANCE, first:].ravel(), charge.ravel()
    next_values, next_medians = values[result.size :], medians[result.size :]
    next_tolerances = tolerances[result.size :]
    gain, max_charge = np.uint8(8 * response[0]), np.uint8(response[1])
    extra_tolerance = np.uint8(response[2] * exposure_change)
    for index in range(result.size):
        distance = compute_distance(values[index], medians[index])
        next_distance = compute_distance(next_values[index], next_medians[index])
        excess = subtract_saturating(distance, tolerances[index])
        excess = add_saturating(excess, subtract_saturating(next_distance, next_tolerances[index]))
        result[index] = min(scale_saturating(subtract_saturating(excess, extra_tolerance), gain), max_charge)


@kernel
def compute_stimulus(
    inputs: tuple[Array, ...], exposure_change: float, shadow_ratio: float, outputs: tuple[Array, ...]
) -> None:
    """Write the stimulus, the contrast bits and the half-size texture change, which is the gradients' charge.

    Light that changes the exposure by the fraction `exposure_change` is rarely uniform, so the tolerances grow with
    it. `shadow_ratio` is that of the scene's deep shadows to their background, or 1 if it has none.
    """
    bands, features, model, feature_model = inputs
    stimulus, contrast, texture_change = outputs
    color_change, half_width = np.empty(texture_change.shape, np.uint8), features.shape[2]
    charge_feature_pair(np.int64(CHROMA_U), features, feature_model, CHROMA_RESPONSE, exposure_change, color_change)
    charge_feature_pair(
        np.int64(GRADIENT_X), features, feature_model, GRADIENT_RESPONSE, exposure_change, texture_change
    )
    response = DEEP_SHADOW_RESPONSE if shadow_ratio < 1 else LIGHT_SHADOW_RESPONSE
    min_ratio = np.uint16(256 * (shadow_ratio + DEEP_SHADOW_MARGIN if shadow_ratio < 1 else LIGHT_SHADOW_RATIO))
    lit_gain, shadow_gain, outline_fraction = (
        np.uint8(8 * LUMA_GAIN),
        np.uint8(8 * response[0]),
        np.uint16(256 * response[1]),
    )
    relative = np.uint16(256 * min(1.0, RELATIVE_TOLERANCE + RELATIVE_TOLERANCE_PER_EXPOSURE_CHANGE * exposure_change))
    # Each half-size value fills both bytes of a word, which doubles the row's width.
    pairs = np.empty(3 * half_width, np.uint16)
    lit_pairs, shaded_pairs, color_pairs = pairs, pairs[half_width:], pairs[2 * half_width :]
    lit_charges = pairs.view(np.uint8)
    shaded_charges, color_bits = lit_charges[2 * half_width :], lit_charges[4 * half_width :]
    for row in range(len(bands)):
        if row % 2 == 0:
            colors, gradients = color_change[row // 2], texture_change[row // 2]
            for column in range(half_width):
                color, gradient = colors[column], gradients[column]
                lit_pairs[column] = np.uint16(257 * add_saturating(color, gradient))
                shaded_pairs[column] = np.uint16(
                    257 * add_saturating(color, scale_fraction(gradient, outline_fraction))
                )
                color_pairs[column] = np.uint16(257 * COLOR_CONTRAST * (color > MIN_COLOR_CHARGE))
        values, medians, tolerances, result = bands[row], model[MEDIAN, row], model[TOLERANCE, row], stimulus[row]
        for column in range(values.size):
            value, median = values[column], medians[column]
            tolerance = add_saturating(tolerances[column], scale_fraction(median, relative))
            excess = subtract_saturating(compute_distance(value, median), tolerance)
            is_lit = (value > add_saturating(median, tolerance)) | (value < scale_fraction(median, min_ratio))
            lit, shaded = lit_charges[column], shaded_charges[column]
            luma_charge = scale_saturating(excess, lit_gain if is_lit else shadow_gain)
            result[column] = add_saturating(luma_charge, lit if is_lit else shaded)
        result = contrast[row]
        for column in range(values.size):
            tolerance = np.uint8(MIN_LUMA_CONTRAST + scale_fraction(medians[column], np.uint16(MIN_RELATIVE_CONTRAST)))
            is_restless = tolerances[column] >= MIN_RESTLESS_TOLERANCE
            has_contrast = compute_distance(values[column], medians[column]) > tolerance
            result[column] = np.uint8(
                color_bits[column] | LUMA_CONTRAST * has_contrast | RESTLESS_BACKGROUND * is_restless
            )
