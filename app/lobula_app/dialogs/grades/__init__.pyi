from . import results_dialog as results_dialog
from . import retry_dialog as retry_dialog
