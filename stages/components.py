"""Connected components over horizontal runs, so that the cost follows the silhouettes' height and not their area."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stages.frame import Array
from stages.jit import kernel

# Columns of a run table. END is exclusive.
ROW, START, END, COMPONENT = range(4)
# Columns of a component table. RIGHT and BOTTOM are exclusive.
LEFT, TOP, RIGHT, BOTTOM, AREA, CHARGE_SUM = range(6)


def allocate_runs(shape: tuple[int, ...]) -> Array:
    """Return a run table for the worst case; only the pages that are used become resident."""
    return np.empty((shape[0] * (shape[1] // 2 + 2), 4), np.int32)


@kernel
def find_runs(mask: Array, runs: Array) -> int:
    """Fill `runs` with the runs of 255 in a 0/255 `mask`, in raster order, and return their count."""
    height, width = mask.shape
    edges = np.zeros((width + 8) // 8 * 8, np.uint8)
    words, inner_edges = edges.view(np.uint64), edges[1:]
    edge_count = 0
    for row in range(height):
        line = mask[row]
        following = line[1:]
        for column in range(width - 1):
            inner_edges[column] = line[column] ^ following[column]
        edges[0], edges[width] = line[0], line[width - 1]
        for word_index in range(words.size):
            word = words[word_index] & np.uint64(0x0101010101010101)
            while word:
                runs[edge_count >> 1, ROW] = row
                runs[edge_count >> 1, START + (edge_count & 1)] = 8 * word_index + np.int64(trailing_zeros(word)) // 8
                edge_count += 1
                word &= word - np.uint64(1)
    return edge_count >> 1


@kernel
def _find_root(runs: Array, index: int) -> int:
    while runs[index, COMPONENT] != index:
        runs[index, COMPONENT] = runs[runs[index, COMPONENT], COMPONENT]
        index = runs[index, COMPONENT]
    return index


@kernel
def label_runs(runs: Array) -> int:
    """Number the 4-connected components of `runs` in raster order and return their count."""
    above = 0
    for index in range(len(runs)):
        runs[index, COMPONENT] = index
        row, start, end = runs[index, ROW], runs[index, START], runs[index, END]
        while runs[above, ROW] < row - 1 or (runs[above, ROW] == row - 1 and runs[above, END] <= start):
            above += 1
        other = above
        while runs[other, ROW] == row - 1 and runs[other, START] < end:
            first_root, second_root = _find_root(runs, other), _find_root(runs, index)
            runs[max(first_root, second_root), COMPONENT] = min(first_root, second_root)
            other += 1
    component_count = 0
    for index in range(len(runs)):
        parent = runs[index, COMPONENT]  # Never after `index`, so it already holds its final number.
        runs[index, COMPONENT] = component_count if parent == index else runs[parent, COMPONENT]
        component_count += parent == index
    return component_count


@kernel
def measure_components(runs: Array, component_count: int, charge: Array) -> Array:
    """Return the component table: bounding box, area and summed `charge`."""
    components = np.zeros((component_count, 6), np.int64)
    for index in range(len(runs)):
        row, start, end = runs[index, ROW], runs[index, START], runs[index, END]
        component = components[runs[index, COMPONENT]]
        if component[AREA] == 0:
            component[LEFT], component[TOP] = start, row
        component[LEFT], component[RIGHT] = min(component[LEFT], start), max(component[RIGHT], end)
        component[BOTTOM] = row + 1
        component[AREA] += end - start
        values, total = charge[row, start:end], np.float32(0)
        for column in range(values.size):
            total += np.float32(values[column])
        component[CHARGE_SUM] += np.int64(total + 0.5)
    return components


@kernel
def fill_runs(runs: Array, is_selected: Array, value: int, x: int, y: int, plane: Array) -> None:
    """Set the pixels of the selected components' runs, displaced by (x, y), to `value`."""
    for index in range(len(runs)):
        if is_selected[runs[index, COMPONENT]]:
            plane[runs[index, ROW] + y, runs[index, START] + x : runs[index, END] + x].fill(value)


def find_components(mask: Array, charge: Array, run_buffer: Array) -> tuple[Array, Array]:
    """Return the labelled run table and the component table of `mask`."""
    runs = run_buffer[: find_runs(mask, run_buffer)]
    return runs, measure_components(runs, label_runs(runs), charge)
