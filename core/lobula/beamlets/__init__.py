"""The beamlet dictionary, transform and decorated partition (Donoho and Huo, 2001)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
