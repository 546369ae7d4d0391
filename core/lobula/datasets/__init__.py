"""Loading a study, a manifest or a public data set as rows of outlined lesions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
