from . import assessment as assessment
from . import examination as examination
from . import examination_pdf as examination_pdf
from . import pages as pages
