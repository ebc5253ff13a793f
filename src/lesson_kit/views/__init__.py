"""Everything a learner sees of a session: tables, charts, widgets and the report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["plot"])  # for `kit.plot`
