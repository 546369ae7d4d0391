"""Reading PNG, JPEG, TIFF and other image files through Pillow."""
