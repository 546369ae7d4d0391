from . import segmentation as segmentation
from . import structured_report as structured_report
