"""What the action plugins share. The first of them to be loaded imports most of the collection."""

import gc

# Those imports make a great many objects and no garbage, which the usual threshold would have examined again and again.
# action.py sets it back.
USUAL_GC_THRESHOLD = gc.get_threshold()[0]
gc.set_threshold(100_000)
