"""Reading DICOM: headers, pixels, display and scale."""
