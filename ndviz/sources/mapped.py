"""Opens old pickles. A slice of a large file was once of a class that they look for here."""

import numpy as np

Mapped = np.ndarray
