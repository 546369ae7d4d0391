from . import dicom_masks as dicom_masks
from . import dicom_references as dicom_references
from . import dicom_report as dicom_report
from . import imagej as imagej
from . import label_volumes as label_volumes
from . import mask_labels as mask_labels
from . import masks as masks
