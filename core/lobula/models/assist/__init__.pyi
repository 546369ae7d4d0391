from . import outliner as outliner
from . import propagation as propagation
