"""Training: the loop, the run folder and the worker. Only `loop`, `checkpoint` and `training` import torch."""
