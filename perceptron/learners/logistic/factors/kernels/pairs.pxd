from perceptron.data.kernels.examples cimport Examples


cdef centred_values(Examples examples, const float[::1] means)
