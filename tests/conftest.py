import signal

# A shell starts its background jobs with Ctrl-C ignored, which simt respects. The tests that press it would
# then spin until their cycle limit, and fail.
signal.signal(signal.SIGINT, signal.default_int_handler)
