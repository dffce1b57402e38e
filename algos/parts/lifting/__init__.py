"""`lift` turns an ordinary `nn.Module`, written for one seed, into one for a whole cohort.

module       `Lifted`: stacked weights, called under vmap or, failing that, seed by seed
builds       each seed's own module, and the stacking of their weights
vmap         one call under vmap, with a table of functions that are computed another way
layers       that table's layers, which take the fused kernels
sampling     that table's random functions, which draw from each seed's own RNG
results      what a method may return, and the joining of each seed's own
attributes   a module's state other than its parameters
global_rngs  the RNGs of torch, NumPy and Python, kept apart for each seed
hooks        an agent's `build_…` method, which may return a module of either kind
"""

from algos.parts.lifting.module import Lifted, lift

__all__ = ["Lifted", "lift"]
