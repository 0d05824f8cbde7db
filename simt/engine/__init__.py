"""The simulator proper. Nothing in it is public: use `simt.run`."""
