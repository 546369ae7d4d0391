from . import application as application
from . import dialogs as dialogs
from . import session as session
from . import widgets as widgets
