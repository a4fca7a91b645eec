from libc.math cimport sqrt

from perceptron.data.kernels.examples cimport Examples

# What SVRG tells the loss about one of an example's margins.
cdef struct Margins:
    float current      # at the weights that the epoch has reached
    float mixed        # at the weights that the round began with
    float anchor       # at the anchor
    float sensitivity  # how far `current` falls for each unit of `Update.descent`

# What the loss answers. SVRG multiplies it by each feature's value.
# The first two are loaded as one vector. That is quick only if they were stored as one, so they must stay first.
cdef struct Update:
    float gradient   # the slope at `Margins.mixed`
    float curvature  # an estimate of the second derivative there, which sets the next round's step sizes
    float descent    # the loss's slope after the step, less its slope at the anchor if there is one
    # The second derivative at `Margins.mixed`. With coupled margins, the Hessian is diag(b) - b b' / sum(b) of these.
    float bend

cdef enum:
    USUAL_ROW_LENGTH = 30  # a row with this many features has its curvature counted as it is


cdef inline double curvature_scale(double row_length) noexcept nogil:
    """Returns how many times a row's curvature counts. Its features all move at once, so more must each move less."""
    return sqrt((row_length + 1) / USUAL_ROW_LENGTH)


cdef class Loss:
    cdef readonly size_t width  # how many margins an example has, and so how many weights a feature has
    cdef bint is_scalar         # whether there is one margin, whose `curvature` is just the second derivative
    cdef bint is_coupled        # whether its margins share one softmax; if not, its Hessian is diagonal
    cdef size_t target_bytes    # the size of an example's entry in the array that `targets` returns
    cdef size_t scratch_size    # how many doubles of scratch space `implicit_step` needs

    # For SVRG.
    cdef const void* targets(self, Examples examples) noexcept nogil
    cdef double initial_curvature(self, Examples examples, size_t example, double scale) noexcept nogil
    cdef double implicit_step(
        self, Examples examples, size_t example, const Margins* margins, bint anchored, double scale,
        Update* updates, double* scratch,
    ) noexcept nogil
    cdef void differentiate_portably(
        self, Examples examples, size_t example, Margins* margins, Update* updates, double* scratch
    ) noexcept nogil

    # For the exact solvers.
    cdef double differentiate(
        self, Examples examples, size_t example, const double* margins, double* slopes, float* curvature
    ) noexcept nogil
    cdef void hessian_product(
        self, Examples examples, size_t example, const float* curvature, const double* vector, double* product
    ) noexcept nogil
    cdef void hessian_diagonal(
        self, Examples examples, size_t example, const float* curvature, double* diagonal
    ) noexcept nogil


cdef class RegressionLoss(Loss):
    cdef double cost
