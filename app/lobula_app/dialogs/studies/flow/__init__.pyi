from . import flow_dialog as flow_dialog
