from . import dicom_entry as dicom_entry
