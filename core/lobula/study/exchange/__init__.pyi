from . import class_outlines as class_outlines
