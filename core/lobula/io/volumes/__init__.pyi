from . import nifti_file as nifti_file
from . import nrrd_file as nrrd_file
