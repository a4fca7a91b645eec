"""The penalty on the weights, as SVRG needs it. It is the L2 penalty, |w|^2 / 2."""


cdef inline double penalty_of(float weight) noexcept nogil:
    """Returns one weight's term of the penalty."""
    return <double>weight * weight / 2


cdef inline float penalised_step(float weight, float step, float loss_gradient) noexcept nogil:
    """Returns the weight after a step down the gradient of the loss plus the penalty."""
    return weight - step * (loss_gradient + weight)
