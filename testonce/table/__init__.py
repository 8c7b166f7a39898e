"""Files to typed columns, in batches. Only reading a source file needs pyarrow."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
