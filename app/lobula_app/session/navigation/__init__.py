"""Opening sources, listing their cases, and hanging their images."""
