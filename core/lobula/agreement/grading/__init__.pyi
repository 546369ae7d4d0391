from . import class_comparison as class_comparison
from . import gradebook as gradebook
from . import scores as scores
from . import sheets as sheets
from . import table as table
