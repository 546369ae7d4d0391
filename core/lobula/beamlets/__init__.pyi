from . import dictionary as dictionary
from . import grey as grey
from . import outline as outline
from . import partition as partition
from . import transform as transform
