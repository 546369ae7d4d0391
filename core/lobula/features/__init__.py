"""Named features of a lesion's outline and grey levels, and the crops that they use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
