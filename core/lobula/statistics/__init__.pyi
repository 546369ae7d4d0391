from . import estimates as estimates
from . import mrmc as mrmc
from . import planning as planning
