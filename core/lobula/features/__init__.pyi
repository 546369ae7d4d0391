from . import percentiles as percentiles
