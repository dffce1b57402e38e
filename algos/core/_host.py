"""When numpy may stand in for torch. On small tensors its calls cost a fraction of torch's."""

import torch
from torch import _C, Tensor


def is_ordinary(tensor: Tensor) -> bool:
    """Whether it lies in the CPU's memory, and nothing transforms or records what is done to it."""
    return (
        type(tensor) is Tensor
        and tensor.is_cpu
        and not torch.compiler.is_dynamo_compiling()
        and not _C._are_functorch_transforms_active()
        and not _C._len_torch_dispatch_stack()
        and not _C._is_torch_function_mode_enabled()
        and not _C._is_tracing()
    )
