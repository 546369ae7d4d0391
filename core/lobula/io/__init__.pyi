from . import directories as directories
from . import image as image
from . import image_loading as image_loading
from . import manifests as manifests
from . import outline_size as outline_size
from . import outlines as outlines
from . import staging as staging
from . import tables as tables
