"""The equations of an implicit step on the logistic and Poisson losses, solved by Newton's method.

A step lowers a margin by its sensitivity times the residual. It is implicit because the residual is the prediction
after the step, less the target. So the step cannot overshoot, whatever the scale of the features.
"""

from libc.math cimport INFINITY, fabs

from perceptron.core.kernels.portable_math cimport portable_exp, portable_log, softmax

cdef extern from *:
    """
    /* A Newton step that is shorter than this, in log-odds, is the last. */
    #define NEWTON_TOLERANCE 0.3
    """
    const double NEWTON_TOLERANCE

cdef enum:
    MOST_NEWTON_STEPS = 100

# Each array is [width].
cdef struct SoftmaxEquation:
    size_t width
    double* margins
    double* sensitivities
    double* targets
    double* residuals      # the solution
    double* guesses        # scratch: the margins after the step
    double* probabilities  # scratch


cdef inline double solve_sigmoid(double margin, double sensitivity, double target) noexcept nogil:
    """Returns the r that solves r = sigmoid(margin - sensitivity * r) - target."""
    # Mirror the problem so that the new margin is negative. The sigmoid is convex there, so Newton cannot cycle.
    cdef double is_mirrored = margin + sensitivity * target > sensitivity / 2
    cdef double sign = 1 - 2 * is_mirrored
    margin = sign * margin
    target = is_mirrored + sign * target

    cdef double guess = min(margin, 0)
    cdef double odds, total, next_guess, residual = 0
    cdef int _
    for _ in range(MOST_NEWTON_STEPS):
        odds = portable_exp(guess)
        total = 1 + odds
        # With p = odds / total and slope s = p (1 - p), this is (p - target + s (margin - guess)) / (1 + sensitivity s)
        residual = ((odds - target * total) * total + odds * (margin - guess)) / (total * total + sensitivity * odds)
        next_guess = margin - sensitivity * residual
        if fabs(next_guess - guess) < NEWTON_TOLERANCE:
            break
        guess = min(next_guess, 0)
    return sign * residual


cdef inline double solve_exponential(double margin, double sensitivity, double target) noexcept nogil:
    """Returns the r that solves r = exp(margin - sensitivity * r) - target."""
    # The new margin lies between the old one and log(target). From above it, Newton's method cannot overshoot.
    cdef double guess = margin, next_guess, mean = portable_exp(margin), residual = 0
    cdef int _
    for _ in range(MOST_NEWTON_STEPS):
        residual = (mean - target + mean * (margin - guess)) / (1 + sensitivity * mean)
        next_guess = margin - sensitivity * residual
        if not fabs(next_guess - guess) >= NEWTON_TOLERANCE:
            break
        guess = min(next_guess, portable_log(target)) if next_guess > margin else next_guess
        mean = portable_exp(guess)
    return residual


cdef inline void solve_softmax(SoftmaxEquation equation) noexcept nogil:
    """Fills in the residuals r that solve r = softmax(margins - sensitivities * r) - targets."""
    cdef double move, least, most, share
    cdef size_t k
    cdef int _
    for k in range(equation.width):
        equation.guesses[k] = equation.margins[k]
    for _ in range(MOST_NEWTON_STEPS):
        solve_linearised(equation)
        least = INFINITY
        most = -INFINITY
        for k in range(equation.width):
            move = newton_move(equation, k)
            least = min(least, move)
            most = max(most, move)
        if not most - least >= NEWTON_TOLERANCE:  # NaN also stops here.
            return
        # The third derivative of the loss is bounded by the second, so this much of a step always descends.
        share = portable_log(1 + most - least) / (most - least)
        for k in range(equation.width):
            equation.guesses[k] += share * newton_move(equation, k)
    # It has not converged, so go only as far as the guess, which is known to be an improvement.
    for k in range(equation.width):
        if equation.sensitivities[k]:
            equation.residuals[k] = (equation.margins[k] - equation.guesses[k]) / equation.sensitivities[k]
        else:
            equation.residuals[k] = 0


cdef inline void solve_linearised(SoftmaxEquation equation) noexcept nogil:
    """Fills in the residuals as if softmax were linear about the guess.

    About a guess g with probabilities p, softmax(m) is p (1 + m - g - shift), where the shift makes the residuals sum
    to 0. That leaves one linear equation for each label.
    """
    cdef double* p = equation.probabilities
    cdef double shrinkage, distance, residual_sum = 0, probability_sum = 0
    cdef size_t k
    softmax(equation.guesses, p, equation.width)
    for k in range(equation.width):
        shrinkage = 1 / (1 + equation.sensitivities[k] * p[k])
        distance = equation.margins[k] - equation.guesses[k]
        equation.residuals[k] = shrinkage * (p[k] - equation.targets[k] + p[k] * distance)
        p[k] *= shrinkage
        residual_sum += equation.residuals[k]
        probability_sum += p[k]
    cdef double shift = residual_sum / probability_sum
    for k in range(equation.width):
        equation.residuals[k] -= p[k] * shift


cdef inline double newton_move(SoftmaxEquation equation, size_t k) noexcept nogil:
    """Returns how far the margin that the residuals lead to is from the guess."""
    return equation.margins[k] - equation.sensitivities[k] * equation.residuals[k] - equation.guesses[k]
