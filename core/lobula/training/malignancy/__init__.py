"""The recipe of the bundled malignancy model: `python -m lobula.training.malignancy --help`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
