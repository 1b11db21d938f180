"""Slow, obvious versions of the paper's algorithms, on pixel masks."""

import itertools
import math

import numpy as np


def sphere_code(values, published=False, floor=0.0):
    """-log of eq. (4), plus log(r²/n) unless published."""
    n = len(values)
    radius_squared = np.sum((values - values.mean()) ** 2) + n * floor
    density = -math.log(2) + math.lgamma((n - 1) / 2) + (2 - n) / 2 * math.log(radius_squared)
    density += (1 - n) / 2 * math.log(math.pi)
    return -density + (0 if published else math.log(radius_squared / n))


class Code:
    """A pixel model: `length(values)` of a leaf, with `parameters` each, and the fewest pixels on a side of a split."""

    def __init__(self, length, parameters, fewest=1):
        self.length, self.parameters, self.fewest = length, parameters, fewest


def wedge_masks(side):
    """The pixels on one side of each line between marks on different sides of a block."""
    marks = range(0, side + 1, max(1, side // 4))
    rim = [(row, column) for row in marks for column in marks if {row, column} & {0, side}]
    rows, columns = np.indices((side, side)) + 0.5
    return [
        (r1 - r0) * (columns - c0) - (c1 - c0) * (rows - r0) < 0
        for (r0, c0), (r1, c1) in itertools.combinations(rim, 2)
        if not (r0 == r1 in (0, side) or c0 == c1 in (0, side))
    ]


def wddp(image, code):
    """(labels, description length) of the best wedge-decorated quadtree. Invalid pixels are NaN."""
    side = 1 << (max(image.shape[:2]) - 1).bit_length()
    padded = np.full((side, side, *image.shape[2:]), np.nan)
    padded[: image.shape[0], : image.shape[1]] = image
    valid = ~np.isnan(padded).reshape(side, side, -1).any(axis=-1)
    index = np.arange(side * side).reshape(side, side)
    leaf_cost = code.parameters / 2 * math.log(valid.sum())
    wedges = {1 << level: wedge_masks(1 << level) for level in range(1, side.bit_length())}

    def solve(top, left, size):
        block = np.s_[top : top + size, left : left + size]
        inside = valid[block]
        if not inside.any():
            return 0, []

        def leaves(*parts):
            cost = sum(code.length(padded[block][part]) + leaf_cost for part in parts)
            return cost, [index[block][part] for part in parts]

        options = [leaves(inside)]
        if size > 1:
            for mask in wedges[size]:
                if min((inside & mask).sum(), (inside & ~mask).sum()) >= code.fewest:
                    cost, parts = leaves(inside & mask, inside & ~mask)
                    options.append((cost + math.log(len(wedges[size])), parts))
            half = size // 2
            children = [solve(top + down, left + across, half) for down in (0, half) for across in (0, half)]
            options.append((sum(cost for cost, _ in children), [part for _, parts in children for part in parts]))
        return min(options, key=lambda option: option[0])

    length, parts = solve(0, 0, side)
    labels = np.zeros(side * side, int)
    for label, part in enumerate(parts, 1):
        labels[part] = label
    return labels.reshape(side, side)[: image.shape[0], : image.shape[1]], length


def arp(image, code):
    """(labels, description length) of the greedy rectangular partition. Invalid pixels are NaN."""
    valid = ~np.isnan(image).reshape(*image.shape[:2], -1).any(axis=-1)
    labels = np.zeros(valid.shape, int)
    length = code.parameters / 2 * math.log(valid.sum())
    waiting = [(0, valid.shape[0], 0, valid.shape[1])]

    def pixels(top, bottom, left, right):
        return image[top:bottom, left:right][valid[top:bottom, left:right]]

    while waiting:
        top, bottom, left, right = box = waiting.pop()
        best = (code.length(pixels(*box)), 0, [])
        for row, column in itertools.product([None, *range(top + 1, bottom)], [None, *range(left + 1, right)]):
            rows = [(top, bottom)] if row is None else [(top, row), (row, bottom)]
            columns = [(left, right)] if column is None else [(left, column), (column, right)]
            parts = [(*down, *across) for down in rows for across in columns]
            if len(parts) == 1 or min(len(pixels(*part)) for part in parts) < code.fewest:
                continue
            positions = (1 if row is None else bottom - top - 1) * (1 if column is None else right - left - 1)
            overhead = math.log(positions) + (len(parts) - 1) * code.parameters / 2 * math.log(len(pixels(*box)))
            cost = overhead + sum(code.length(pixels(*part)) for part in parts)
            if cost < best[0]:
                best = (cost, overhead, parts)
        length += best[1] if best[2] else best[0]
        waiting += best[2]
        if not best[2]:
            labels[top:bottom, left:right] = labels.max() + 1
    return np.where(valid, labels, 0), length


def is_straight(points):
    """Whether the corners of a 4-connected path fit a strip 0 ≤ a x + b y - μ < |a| + |b|, by trying every slope."""
    steps = np.diff(points, axis=0)
    if (steps.min(axis=0) * steps.max(axis=0) < 0).any():
        return False
    points = np.abs(points - points[0])
    slopes = ((a, b) for a in range(len(points)) for b in range(len(points) - a) if a or b)
    return any(np.ptp(points @ (a, -b)) < a + b for a, b in slopes)


def straight_segments(points):
    """The lengths of the segments of a path, each as long as it can be."""
    lengths, start = [], 0
    while start < len(points) - 1:
        end = start + 1
        while end + 1 < len(points) and is_straight(points[start : end + 2]):
            end += 1
        lengths.append(math.dist(points[start], points[end]))
        start = end
    return lengths
