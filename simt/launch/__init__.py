"""From a kernel, its parameters and its inputs, to a `Job`."""
