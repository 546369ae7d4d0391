from . import examinations as examinations
from . import loading as loading
from . import studies as studies
