from . import applicability as applicability
from . import archive as archive
from . import assist as assist
from . import card as card
from . import descriptors as descriptors
from . import malignancy as malignancy
from . import published as published
from . import results as results
