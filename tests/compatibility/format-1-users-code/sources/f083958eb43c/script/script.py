import torch

import bench
from algos.random import Random


class FromScript(Random):
    def policy(self):
        return lambda obs: (obs[..., 0] > 2).to(torch.int64)


algos = [FromScript, "from_file.py:FromFile"]
bench.run(algos=algos, envs="walk.py:Walk", preset="smoke", steps=32, out="out", report=False)
