from . import agreement as agreement
from . import export as export
from . import grades as grades
from . import lesson as lesson
from . import studies as studies
from . import training as training
