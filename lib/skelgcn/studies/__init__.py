"""Named sets of variants, the workers that train them, and the results that they leave."""

from .study import STUDIES, Study

__all__ = ["STUDIES", "Study"]
