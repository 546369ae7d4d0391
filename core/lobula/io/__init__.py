"""Reading images, outlines and tables, and writing files safely."""
