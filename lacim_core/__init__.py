"""LaCIM: split an image into causal factors S and context Z, and predict from S alone."""

import lazy_loader

__version__ = "0.2.0"
# The names in __init__.pyi load on first use, so that `lacim --help` and an idle worker never pay for importing torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
