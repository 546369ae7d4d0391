from . import loading as loading
