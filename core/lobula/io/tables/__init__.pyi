from . import table_writer as table_writer
from . import workbooks as workbooks
