"""Outline breast lesions and study their shape. For research and teaching, not a medical device."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
