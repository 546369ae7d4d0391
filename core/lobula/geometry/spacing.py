"""The limits of a plausible pixel spacing."""

# Breast images lie between about 0.02 and 0.3. Values beyond these are in another unit.
MIN_MM_PER_PIXEL, MAX_MM_PER_PIXEL = 0.001, 2.0


def is_plausible_spacing(spacing: tuple[float, float]) -> bool:
    """Return whether both pixel dimensions are within the limits for a medical image."""
    return all(MIN_MM_PER_PIXEL <= size <= MAX_MM_PER_PIXEL for size in spacing)
