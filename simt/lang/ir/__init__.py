"""The typed form of a kernel, which the front end builds, the passes rewrite and the emitter prints."""
