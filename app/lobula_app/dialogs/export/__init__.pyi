from . import clipboard as clipboard
from . import export_dialog as export_dialog
from . import report_dialog as report_dialog
