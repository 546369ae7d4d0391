"""Export of lesions to files, reports and the clipboard."""
