"""Compiled searches: arrays in, arrays out, with no knowledge of SQL or the rest of dmql.

Kernels allocate nothing and return after a few milliseconds of work. The Python beside them owns
the buffers, spreads the work over threads and notices interrupts.
"""
