from algos.random import Random


class FromFile(Random):
    pass
