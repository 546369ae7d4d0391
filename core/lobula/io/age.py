"""The range of a patient's age that Lobula accepts."""

from numbers import Real

from lobula.errors import InputError

MIN_AGE, MAX_AGE = 1, 120  # In years. Anonymisers write 0 for an unknown age.


def is_plausible_age(age: object) -> bool:
    return isinstance(age, Real) and age is not True and MIN_AGE <= float(age) <= MAX_AGE


def validate_age(age: object) -> None:
    """Raise InputError unless `age` is None or a plausible number of years."""
    if age is not None and not is_plausible_age(age):
        raise InputError(f"age must be a number of years from {MIN_AGE} to {MAX_AGE}; got {age!r}.")
