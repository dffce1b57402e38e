"""A binary tree of sums for each seed, `[S, 2·leaves]`: node n has the children 2n and 2n + 1."""

from algos.parts.kernels import Array, kernel


@kernel
def assign(tree: Array, slots: Array, values: Array) -> None:
    """Give the leaves at `slots` `[S, B]` new values, and update the sums above them."""
    leaves = tree.shape[1] // 2
    for s in range(len(tree)):
        for b in range(slots.shape[1]):
            node = leaves + slots[s, b]
            tree[s, node] = values[s, b]
            while node > 1:
                node //= 2
                tree[s, node] = tree[s, 2 * node] + tree[s, 2 * node + 1]


@kernel
def find(tree: Array, shares: Array, slots: Array, values: Array) -> None:
    """The leaves, and their values, where the running sum passes `shares` `[S, B]` of the total."""
    leaves = tree.shape[1] // 2
    for s in range(len(tree)):
        for b in range(shares.shape[1]):
            node, left = 1, shares[s, b] * tree[s, 1]
            while node < leaves:
                node *= 2
                # Rounding must not lead into an empty branch.
                if left >= tree[s, node] and tree[s, node + 1] > 0:
                    left -= tree[s, node]
                    node += 1
            slots[s, b], values[s, b] = node - leaves, tree[s, node]
