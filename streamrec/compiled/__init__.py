"""The numba layer: how functions are compiled, and the typed state that they work on."""
