"""changegate: price and schema changes, traced, approved and fixed."""

import gc

# The default collects after every 700 objects, which costs a tenth of start-up and more of a large trace.
gc.set_threshold(50_000, 20, 20)
