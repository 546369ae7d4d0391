from . import synthetic as synthetic
