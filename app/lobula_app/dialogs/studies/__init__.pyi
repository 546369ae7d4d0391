from . import conflicts_dialog as conflicts_dialog
from . import file_actions as file_actions
from . import flow as flow
from . import import_dataset_dialog as import_dataset_dialog
from . import instructions as instructions
from . import new_study_dialog as new_study_dialog
from . import reader_dialog as reader_dialog
