from . import measure as measure
from . import outline as outline
