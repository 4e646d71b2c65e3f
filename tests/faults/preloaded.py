"""What a daemon works out at each start, and always the same. The process that daemons are forked from imports this."""

import gc

from store.drift.providers.knowledge import shipped

shipped()
gc.freeze()
