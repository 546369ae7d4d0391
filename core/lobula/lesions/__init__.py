"""Patients, examinations and lesions, derived from readings by pure functions."""
