"""Exporting lesions as DICOM structured reports and segmentations."""
