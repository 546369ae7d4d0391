from . import locking as locking
