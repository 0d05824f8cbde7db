import os
import signal

# The tests' workers fill the cores, so NumPy's idle threads would spin at their cost.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell starts its background jobs with Ctrl-C ignored, which simt respects. The tests that press it would
# then spin until their cycle limit, and fail.
signal.signal(signal.SIGINT, signal.default_int_handler)
