from . import frames as frames
from . import header as header
from . import identity as identity
from . import opening as opening
