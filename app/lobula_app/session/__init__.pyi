from . import example_study as example_study
