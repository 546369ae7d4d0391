"""Writing lesions for other tools: tables, outlines, masks and DICOM."""
