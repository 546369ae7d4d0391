"""Cases, readers, their readings, and the folder that stores them."""
