from . import plot_registry as plot_registry
from . import report as report
