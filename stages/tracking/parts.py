"""Divides silhouettes into parts at their necks, where objects that touch in the image usually meet.

A part is a basin of the distance transform whose saddle toward every deeper basin is much lower than its own peak,
so the rule does not depend on scale. The planes here are grids of cells with a border of one empty cell. Cell indices
are unsigned, which spares Numba's test for negative indices.
"""

import numpy as np

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import Integer, clear_box
from stages.tracking.state import CELL_SIZE, NO_INDEX

AXIAL_STEP = 3  # Chamfer distances between neighboring cells.
DIAGONAL_STEP = 4
MAX_DISTANCE = 255
EDGE_THRESHOLD = 8.0  # Luma difference between the two neighbors of a cell.
RELATIVE_EDGE_THRESHOLD = 0.03  # Plus this fraction of the luma, which keeps glare plain.
GLARE_EDGE_THRESHOLD = 0.3  # Fraction of its excess over the background that the outline of a bright object has.
CHROMA_EDGE_THRESHOLD = 11.0  # Summed over U and V.
NECK_RATIO = 0.82  # A saddle below this fraction of the lower peak separates two parts.
MIN_PROMINENCE = 5.0  # The saddle must also be this far below that peak, in chamfer units.
CORE_RATIO = 0.45  # Cells shallower than this fraction of the peak, such as a long shadow, do not widen the box.
PLAIN, EDGE = 1, 2  # Values of the plane `body`.
ONE = np.uint64(1)


@internal_kernel
def _measure_contrast(plane: Array, x: int, y: int) -> int:
    row, column = np.uint64(y), np.uint64(x)
    across = np.int64(plane[row, column + ONE]) - np.int64(plane[row, column - ONE])
    return max(abs(across), abs(np.int64(plane[row + ONE, column]) - np.int64(plane[row - ONE, column])))  # type: ignore[return-value]


@kernel
def list_body_cells(
    mask: Array, planes: tuple[Array, Array, Array], model: tuple[Array, Array], body: Array, cells: Array
) -> int:
    """Mark the cells of `mask` as PLAIN or as an EDGE that the background lacks, list them, and return their count.

    `planes` are Y, U and V by cell. `model` holds the background's luma by pixel and the change of texture by cell.
    """
    height, width = body.shape[0] - 2, body.shape[1] - 2
    (luma, chroma_u, chroma_v), (background, texture_change), count = planes, model, 0
    for y in range(height):
        source, row, occupied = mask[CELL_SIZE * y], body[y + 1, 1:], np.uint8(0)
        for x in range(width):
            row[x] = np.uint8(source[np.uint64(CELL_SIZE * x)] & 1)
            occupied = np.uint8(occupied | row[x])
        if not occupied:
            continue
        for x in range(width):
            if row[x]:
                cells[np.uint64(count)] = (y + 1) * (width + 2) + x + 1
                count += 1
                if 0 < x < width - 1 and 0 < y < height - 1:
                    threshold = EDGE_THRESHOLD + RELATIVE_EDGE_THRESHOLD * luma[y, x]
                    excess = np.int64(luma[y, x]) - np.int64(background[CELL_SIZE * y, CELL_SIZE * x])
                    threshold = max(threshold, GLARE_EDGE_THRESHOLD * excess)
                    is_edge = (_measure_contrast(luma, x, y) >= threshold) & (texture_change[y, x] > 0)
                    color_contrast = _measure_contrast(chroma_u, x, y) + _measure_contrast(chroma_v, x, y)
                    row[x] += is_edge | (color_contrast >= CHROMA_EDGE_THRESHOLD)
    return count


@kernel
def trim_to_edges(body: Array, stride: np.uint64, cells: Array, exposure: Array) -> int:
    """Remove the cells that the background reaches along two or more axis directions without passing an edge.

    Ghosts, glare and the bridges that closing builds between objects have no outline in the image. `exposure` is
    zero on entry and on return. Return the new cell count.
    """
    for cell in cells:
        before, above = cell - ONE, cell - stride
        sides = (body[before] == 0) | exposure[before] & 1 | 2 * (body[above] == 0) | exposure[above] & 2
        exposure[cell] = sides * (body[cell] == PLAIN)
    for index in range(len(cells) - 1, -1, -1):
        cell = cells[index]
        after, below = cell + ONE, cell + stride
        sides = 4 * (body[after] == 0) | exposure[after] & 4 | 8 * (body[below] == 0) | exposure[below] & 8
        exposure[cell] |= sides * (body[cell] == PLAIN)
    kept_count = 0
    for cell in cells:
        sides = np.int64(exposure[cell])
        exposure[cell], cells[np.uint64(kept_count)] = 0, cell
        kept_count += sides & (sides - 1) == 0
    return kept_count


@internal_kernel
def _relax_distance(distances: Array, beside: np.uint64, opposite: np.uint64, limit: Integer) -> int:
    """Return the chamfer distance through the neighbor `beside` or the three cells around `opposite`."""
    axial = min(np.int64(distances[beside]), np.int64(distances[opposite])) + AXIAL_STEP
    diagonal = min(np.int64(distances[opposite - ONE]), np.int64(distances[opposite + ONE])) + DIAGONAL_STEP
    return int(min(min(axial, diagonal), limit))


@kernel
def sort_by_distance(distances: Array, stride: np.uint64, cells: Array, offsets: Array, sorted_cells: Array) -> None:
    """Compute each cell's chamfer distance to the background, and counting-sort the cells by it, descending."""
    for cell in cells:
        distances[cell] = _relax_distance(distances, cell - ONE, cell - stride, np.int64(MAX_DISTANCE))
    for index in range(len(cells) - 1, -1, -1):
        cell = cells[index]
        distances[cell] = _relax_distance(distances, cell + ONE, cell + stride, np.int64(distances[cell]))
        offsets[distances[cell]] += 1
    total = 0
    for distance in range(MAX_DISTANCE, -1, -1):
        offsets[distance], total = total, total + offsets[distance]
    for cell in cells:
        sorted_cells[np.uint64(offsets[distances[cell]])] = cell
        offsets[distances[cell]] += 1


@internal_kernel
def _find_root(parents: Array, basin: Integer) -> Integer:
    while parents[basin] != basin:
        parents[basin] = parents[parents[basin]]
        basin = parents[basin]
    return basin


@kernel
def flood_basins(distances: Array, neighbors: Array, sorted_cells: Array, labels: Array, basins: Array) -> None:
    """Label each cell with its basin, from 1 in order of depth. `basins` receives parents, peaks and saddles."""
    parents, peaks, saddles, basin_count = basins[0], basins[1], basins[2], 0
    for cell in sorted_cells:
        deepest: Integer = 0
        all_bits: Integer = 0
        common_bits: Integer = -1
        for index in range(8):
            neighbor = cell + neighbors[index]
            label = np.int64(labels[neighbor])
            deepest = max(deepest, (np.int64(distances[neighbor]) << 32 | label) * (label > 0))
            all_bits, common_bits = all_bits | label, common_bits & (label - (label == 0))
        root, saddle = deepest & 0xFFFFFFFF, np.int64(distances[cell])
        if root == 0:
            root = basin_count = basin_count + 1
            parents[root], peaks[root], saddles[root] = root, saddle, 0
        elif all_bits != common_bits:  # The neighbors have different labels.
            root = _find_root(parents, root)
            for index in range(8):
                neighbor = cell + neighbors[index]
                labels[neighbor] = other = _find_root(parents, np.int64(labels[neighbor]))
                shallower = max(root, other)
                if other and (saddle >= NECK_RATIO * peaks[shallower] or peaks[shallower] - saddle < MIN_PROMINENCE):
                    parents[shallower] = root = min(root, other)
                elif other != 0 and other != root:
                    saddles[shallower] = max(saddles[shallower], saddle)
        labels[cell] = root


@kernel
def measure_parts(distances: Array, stride: np.uint64, cells: Array, labels: Array, basins: Array, parts: Array) -> int:
    """Replace the basin labels with part index + 1, fill one row of `parts` for each, and return their count."""
    parents, peaks, part_labels, part_count = basins[0], basins[1], basins[3], 0
    for cell in cells:
        root, distance = _find_root(parents, np.int64(labels[cell])), np.int64(distances[cell])
        if peaks[root]:  # The basin's first cell. Shallow basins beyond the capacity get the label 0.
            peaks[root], part_labels[root] = 0, 0
            if part_count < len(parts):
                part = parts[part_count]
                clear_box(part.box)
                part.radius, part.neck = distance / AXIAL_STEP * CELL_SIZE, basins[2, root] / distance
                part.area, part.residual_area, part.owner, part.owner_count = 0.0, 0.0, NO_INDEX, 0
                part_labels[root] = part_count = part_count + 1
        labels[cell] = part_labels[root]
        if labels[cell] == 0:
            continue
        part = parts[np.uint64(labels[cell] - 1)]
        box, row = part.box, np.int64(np.uint32(cell) // np.uint32(stride))
        x, y = CELL_SIZE * (np.int64(cell) - row * np.int64(stride) - 0.5), CELL_SIZE * (row - 0.5)
        depth = distance * (CELL_SIZE / AXIAL_STEP)
        # Deeper cells come first, so the horizontal extent is final before the first shallow cell.
        if depth >= CORE_RATIO * part.radius:
            reach = depth - CELL_SIZE / 2
            box.left, box.right = min(box.left, x - reach), max(box.right, x + reach)
        if box.left <= x <= box.right:
            box.top, box.bottom = min(box.top, y - CELL_SIZE / 2), max(box.bottom, y + CELL_SIZE / 2)
            part.area += CELL_SIZE**2
    return part_count


class PartFinder:
    def __init__(self, shape: tuple[int, int]) -> None:
        height, width = (size // CELL_SIZE + 2 for size in shape)
        self.labels = np.zeros((height, width), np.int32)  # Part index + 1, or 0.
        self._body, self._distances = np.zeros((height, width), np.uint8), np.zeros(height * width, np.uint8)
        self._cells, self._sorted_cells = np.zeros(height * width, np.uint32), np.zeros(height * width, np.uint32)
        self._basins = np.zeros((4, (height + 1) * (width + 1) // 4), np.int64)  # No two peaks are neighbors.
        offsets = [dy * width + dx for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dx or dy]
        self._neighbors = np.array(offsets).astype(np.uint64)  # Negative offsets wrap around.

    def find_parts(
        self, mask: Array, planes: tuple[Array, Array, Array], model: tuple[Array, Array], parts: Array
    ) -> Array:
        """Fill `labels`, and return the rows of `parts` that it refers to."""
        labels, distances, stride = self.labels.ravel(), self._distances, np.uint64(self.labels.shape[1])
        labels.fill(0)
        distances.fill(0)
        count = list_body_cells(mask, planes, model, self._body, self._cells)
        count = trim_to_edges(self._body.ravel(), stride, self._cells[:count], distances)
        sorted_cells = self._sorted_cells[:count]
        sort_by_distance(distances, stride, self._cells[:count], np.zeros(MAX_DISTANCE + 1, np.int64), sorted_cells)
        flood_basins(distances, self._neighbors, sorted_cells, labels, self._basins)
        return parts[: measure_parts(distances, stride, sorted_cells, labels, self._basins, parts)]


@internal_kernel
def get_part_index(labels: Array, x: float, y: float) -> int:
    """Return the index of the part at a pixel position, or NO_INDEX."""
    row = min(max(int(y / CELL_SIZE + 1), 0), labels.shape[0] - 1)
    index: int = labels[row, min(max(int(x / CELL_SIZE + 1), 0), labels.shape[1] - 1)] - 1
    return index
