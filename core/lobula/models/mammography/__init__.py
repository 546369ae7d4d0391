"""The bundled model of masses on mammograms: malignancy, shape, margin and input validation."""
