from . import evaluation as evaluation
from . import layer_export as layer_export
from . import layer_export_torch as layer_export_torch
from . import user as user
