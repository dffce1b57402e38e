"""A categorical draw for each row, by the Gumbel-max trick."""

from math import inf

from algos.parts.kernels import Array, kernel


@kernel
def gumbel_max(logits: Array, noise: Array, choices: Array) -> None:
    """choices `[B]` ← the argmax of logits + noise `[B, K]`. A row with a NaN gives 0."""
    for row in range(len(logits)):
        top = logits[row].max()  # Large logits would round the noise away.
        choices[row], best = 0, -inf
        for k in range(logits.shape[1]):
            noisy = logits[row, k] - top + noise[row, k]
            if noisy > best:
                choices[row], best = k, noisy
