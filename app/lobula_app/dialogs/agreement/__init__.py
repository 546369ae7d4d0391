"""The reader agreement window. Its statistics modules are imported off the GUI thread."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
