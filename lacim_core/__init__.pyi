from .auditing.auditor import audit as audit
from .config.options import option as option
from .config.recipe import Recipe as Recipe
from .data.dataset import Dataset as Dataset
from .data.source import Source as Source
from .errors import InputError as InputError
from .methods.base import Method as Method
from .methods.latent import LatentMethod as LatentMethod
from .methods.options import Options as Options
from .models.catalog import load as load
from .models.model import Model as Model
from .models.plugins import register as register
from .readers.images import read_image as read_image
from .readers.volumes import read_volume as read_volume
from .training.running import train as train

__version__: str
