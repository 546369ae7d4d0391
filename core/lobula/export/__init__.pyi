from . import dicom as dicom
from . import summary as summary
from . import writing as writing
