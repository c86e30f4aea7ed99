"""The array format and compiled predictor shared by all tree models."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wildfire_gis.arrays import Array, compile_kernel
from wildfire_gis.models.archive import stored

SHALLOW_DEPTH = 4  # trees up to this depth are evaluated without branches, with SIMD instructions
BATCH_SIZE = 512  # rows whose columns stay in the processor's cache while every tree reads them


class TreeArrays(NamedTuple):
    """One tree, with one element per node. A leaf has a `left` of -1."""

    column: Array
    threshold: Array
    left: Array
    right: Array
    leaf: Array


@stored("forest")
@dataclass(frozen=True)
class Forest:
    """An additive ensemble of trees. A row goes left if its value is at most the threshold."""

    roots: Array = field(metadata={"key": "roots"})
    column: Array = field(metadata={"key": "column"})
    threshold: Array = field(metadata={"key": "threshold"})  # float32
    # [node, left or right]; a leaf points to itself, and a child's index is greater than its parent's.
    children: Array = field(metadata={"key": "children"})
    leaf: Array = field(metadata={"key": "leaf"})  # float32
    # Each node's training weight (XGBoost's sum of Hessians), for TreeSHAP. Only boosted trees of format 2 have it.
    cover: Array | None = field(default=None, metadata={"key": "cover"})

    def __post_init__(self) -> None:
        # The compiled loops do not check their indices, so a damaged file must not reach them.
        nodes = np.arange(len(self.leaf))
        node_arrays = self.column, self.threshold, self.leaf, self.cover
        has_node_shapes = all(array is None or array.shape == nodes.shape for array in node_arrays)
        if not has_node_shapes or self.children.shape != (len(nodes), 2) or self.roots.ndim != 1:
            raise ValueError("the trees' arrays have inconsistent shapes")
        indices = np.r_[self.roots, self.children.ravel(), self.column]
        max_node = max(self.roots.max(), self.children.max())
        if indices.dtype.kind != "i" or indices.min() < 0 or max_node >= len(nodes):
            raise ValueError("the trees have an invalid node or column index")
        is_leaf = (nodes == self.children.T).all(axis=0)
        precedes_children = (nodes < self.children.T).all(axis=0)
        if not (is_leaf | precedes_children).all():
            raise ValueError("a tree node does not precede its children")

    def predict(self, values: Array) -> Array:
        """Return the sum of the trees' leaf values for each row of `values`."""
        if self.column.max() >= values.shape[1]:
            raise ValueError(f"the trees use column {self.column.max()}, but values has {values.shape[1]} columns")
        by_column = np.ascontiguousarray(values.T, dtype=np.float32)
        if self._complete_trees:
            return _sum_shallow_trees(by_column, *self._complete_trees)
        return _sum_deep_trees(by_column, self.roots, self.column, self.threshold, self.children, self.leaf)

    @cached_property
    def _complete_trees(self) -> tuple[Array, Array, Array] | None:
        """Columns, thresholds and leaves of the trees padded to SHALLOW_DEPTH, breadth first. None if one is deeper."""
        levels = [self.roots[:, None]]
        for _ in range(SHALLOW_DEPTH):
            levels.append(self.children[levels[-1]].reshape(len(self.roots), -1))
        splits = np.hstack(levels[:-1])
        leaves = levels[-1]
        if (self.children[leaves, 0] != leaves).any():
            return None
        return self.column[splits].astype(np.uint64), self.threshold[splits], self.leaf[leaves]


@compile_kernel
def _sum_shallow_trees(values: Array, columns: Array, thresholds: Array, leaves: Array) -> Array:
    """Evaluate all 15 splits of each tree and select the leaf. The branch-free inner loop is vectorized."""
    totals = np.empty(values.shape[1], dtype=np.float32)
    batch = np.zeros((len(values), BATCH_SIZE), dtype=np.float32)
    sums = np.zeros(BATCH_SIZE, dtype=np.float32)
    for start in range(0, len(totals), BATCH_SIZE):
        row_count = min(BATCH_SIZE, len(totals) - start)
        for column in range(len(values)):
            source = values[column, start:]
            for row in range(row_count):
                batch[column, row] = source[row]
        sums[:] = 0
        for tree in range(len(columns)):
            for side in range(2):
                # The subtree under one child of the root: columns c0-c6 and thresholds t0-t6 of its splits in
                # breadth-first order, and leaf values v0-v7. As scalars, they stay in registers in the loop over rows.
                level1 = 1 + side
                level2 = 3 + 2 * side
                level3 = 7 + 4 * side
                root_column = columns[tree, 0]
                root_threshold = thresholds[tree, 0]
                c0 = columns[tree, level1]
                t0 = thresholds[tree, level1]
                c1, c2 = columns[tree, level2], columns[tree, level2 + 1]
                t1, t2 = thresholds[tree, level2], thresholds[tree, level2 + 1]
                c3, c4, c5, c6 = columns[tree, level3 : level3 + 4]
                t3, t4, t5, t6 = thresholds[tree, level3 : level3 + 4]
                v0, v1, v2, v3, v4, v5, v6, v7 = leaves[tree, 8 * side : 8 * side + 8]
                for row in range(BATCH_SIZE):
                    first = v0 if batch[c3, row] <= t3 else v1
                    second = v2 if batch[c4, row] <= t4 else v3
                    third = v4 if batch[c5, row] <= t5 else v5
                    fourth = v6 if batch[c6, row] <= t6 else v7
                    left = first if batch[c1, row] <= t1 else second
                    right = third if batch[c2, row] <= t2 else fourth
                    value = left if batch[c0, row] <= t0 else right
                    sums[row] += value if (batch[root_column, row] > root_threshold) == side else np.float32(0)
        for row in range(row_count):
            totals[start + row] = sums[row]
    return totals


@compile_kernel
def _sum_deep_trees(
    values: Array, roots: Array, column: Array, threshold: Array, children: Array, leaf: Array
) -> Array:
    """Traverse each tree with 32 rows at a time, so that their memory loads overlap."""
    totals = np.zeros(values.shape[1], dtype=np.float32)
    nodes = np.empty(32, dtype=np.uint32)
    for root in roots:
        for start in range(0, len(totals), len(nodes)):
            row_count = min(len(nodes), len(totals) - start)
            nodes[:] = root
            has_advanced = True
            while has_advanced:
                has_advanced = False
                for row in range(row_count):
                    node = nodes[row]
                    goes_right = values[np.uint32(column[node]), np.uint64(start + row)] > threshold[node]
                    nodes[row] = children[node, np.uint8(goes_right)]
                    has_advanced |= nodes[row] != node
            for row in range(row_count):
                totals[start + row] += leaf[nodes[row]]
    return totals


def build_forest(trees: list[TreeArrays]) -> Forest:
    """Concatenate `trees` into a Forest."""
    node_counts = [len(tree.column) for tree in trees]
    roots = np.cumsum([0, *node_counts[:-1]])
    column, threshold, left, right, leaf = map(np.concatenate, zip(*trees, strict=True))
    is_leaf = left < 0
    children = np.column_stack([left, right]) + np.repeat(roots, node_counts)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    # Round thresholds down to float32: rounding up would send the value just above one to the left child.
    rounded = threshold.astype(np.float32)
    rounded = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return Forest(
        roots=roots.astype(np.int32),
        column=np.where(is_leaf, 0, column).astype(np.int32),
        threshold=rounded,
        children=children.astype(np.int32),
        leaf=leaf.astype(np.float32),
    )
