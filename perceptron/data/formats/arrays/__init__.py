"""Arrays of numbers, from .npy, netCDF or memory."""
