from . import training_dialog as training_dialog
