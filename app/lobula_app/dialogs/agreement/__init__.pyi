from . import agreement_window as agreement_window
from . import planning_page as planning_page
