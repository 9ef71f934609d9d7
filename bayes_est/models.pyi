# The top-level folder models/ is installed as this package, which a type checker cannot see.
from models import NAMES as NAMES
from models import OPTIONS as OPTIONS
from models import PRIORS as PRIORS
from models import TERMS as TERMS
from models import find_family as find_family
from models import is_shipped as is_shipped
