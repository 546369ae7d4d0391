from . import terms as terms
