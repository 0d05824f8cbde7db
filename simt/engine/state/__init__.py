"""The structs that hold a running machine. The host fills them in; compiled code advances them."""
