"""Assisted outlining: segmentation of a mass from a click or a box, and its correction."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
