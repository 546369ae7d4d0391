from . import consensus_dataset as consensus_dataset
from . import export as export
from . import feedback as feedback
from . import grading as grading
from . import overlap as overlap
from . import panel as panel
from . import results as results
from . import sources as sources
