"""Dialogs for reader studies: selecting a reader, creating, distributing and collecting."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
