"""The parts of `bench.py`.

Everything that is measured runs in a process of its own, and each such process imports all of these
modules. So a library is imported in the function that uses it, where it counts for that one alone.
"""
