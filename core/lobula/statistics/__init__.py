"""Statistics on plain arrays, shared by model evaluation and reader studies."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
