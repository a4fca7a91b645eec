"""The losses of amounts whose variance is a power of their mean: from above 1 up to 2, which is the Gamma loss.

The margin is the logarithm of the mean. A loss's slope is a rising part, mean^(2 - power), less a falling part,
amount * mean^(1 - power).
"""

cimport cython
from libc.math cimport copysign, fabs, sqrt

from perceptron.core.kernels.portable_math cimport portable_exp, portable_log
from perceptron.data.kernels.examples cimport Examples
from perceptron.linear.kernels.implicit cimport MOST_NEWTON_STEPS, NEWTON_TOLERANCE
from perceptron.linear.kernels.losses cimport Margins, RegressionLoss, Update

cdef double LARGEST_LOG_MEAN = 80  # either side of 0: far beyond that of any amount, and short of overflow
# As with the Poisson loss, one row that is far off must not ruin a round of SVRG. So there the loss goes on as a
# straight line, from where the mean is this many times beyond both the amount and the usual amount.
cdef double LARGEST_MISS = 1000
cdef double LEAST_AMOUNT = 1e-30

cdef struct Slope:
    double rising
    double falling


cdef class AmountLoss(RegressionLoss):
    cdef double power

    def __init__(self, double cost, double power):
        super().__init__(cost)
        self.power = power

    cdef inline Slope slope_at(self, double margin, double amount) noexcept nogil:
        cdef double rising = 1 if self.power == 2 else portable_exp((2 - self.power) * margin)
        return Slope(rising, amount * portable_exp((1 - self.power) * margin) if amount else 0)


cdef inline double within(double number, double least, double most) noexcept nogil:
    return min(max(number, least), most)


@cython.final
cdef class TweedieLoss(AmountLoss):
    """Half the deviance."""

    cdef double usual_amount, usual_margin, usual_bend

    def __init__(self, double cost, double power, double usual_amount):
        super().__init__(cost, power)
        self.usual_amount = max(usual_amount, LEAST_AMOUNT)
        self.usual_margin = portable_log(self.usual_amount)
        self.usual_bend = self.slope_at(self.usual_margin, 0).rising

    cdef inline double bend_of(self, Slope slope) noexcept nogil:
        return (2 - self.power) * slope.rising + (self.power - 1) * slope.falling

    cdef inline double value_at(self, double margin, double amount, Slope slope) noexcept nogil:
        if self.power == 2:
            return margin - portable_log(amount) + slope.falling - 1
        cdef double at_amount = portable_exp((2 - self.power) * portable_log(amount)) if amount else 0
        return (slope.rising - at_amount) / (2 - self.power) + (slope.falling - at_amount) / (self.power - 1)

    cdef inline double step_curvature(self, Slope slope) noexcept nogil:
        """Between the second derivative and the one that is expected. As for counts, an outlier's is inflated."""
        cdef double curvature = (self.bend_of(slope) + slope.rising) / 2
        return curvature * sqrt(max(1, curvature / self.usual_bend))

    cdef double initial_curvature(self, Examples examples, size_t example, double scale) noexcept nogil:
        cdef Slope slope = self.slope_at(self.usual_margin, examples.targets[example])
        return self.cost * examples.weight(example) * scale * self.step_curvature(slope)

    cdef double implicit_step(
        self, Examples examples, size_t example, const Margins* margins, bint anchored, double scale,
        Update* updates, double* scratch,
    ) noexcept nogil:
        cdef double cost = self.cost * examples.weight(example)
        cdef double amount = examples.targets[example], base = examples.base_score(example)
        cdef double most = portable_log(LARGEST_MISS * (amount + self.usual_amount))
        cdef double least = portable_log(min(amount, self.usual_amount) / LARGEST_MISS) if amount else -LARGEST_LOG_MEAN
        cdef double mixed = within(base + margins.mixed, least, most), target = 0
        cdef Slope slope
        if anchored:
            slope = self.slope_at(within(base + margins.anchor, least, most), amount)
            target = slope.rising - slope.falling
        cdef double current = within(base + margins.current, least, most)
        cdef double residual = self.solve(current, cost * margins.sensitivity, amount, target)
        slope = self.slope_at(mixed, amount)
        cdef double gradient = slope.rising - slope.falling
        updates[0] = Update(
            cost * gradient, cost * scale * self.step_curvature(slope), cost * residual, cost * self.bend_of(slope)
        )
        return cost * (self.value_at(mixed, amount, slope) + gradient * (base + margins.mixed - mixed))

    cdef inline double solve(self, double margin, double sensitivity, double amount, double target) noexcept nogil:
        """Returns the r that solves r = slope(margin - sensitivity * r) - target."""
        cdef double guess = margin, bend, move, residual = 0
        cdef Slope slope
        cdef int _
        for _ in range(MOST_NEWTON_STEPS):
            slope = self.slope_at(guess, amount)
            bend = self.bend_of(slope)
            residual = (slope.rising - slope.falling - target + bend * (margin - guess)) / (1 + sensitivity * bend)
            move = margin - sensitivity * residual - guess
            if not fabs(move) >= NEWTON_TOLERANCE:
                break
            # The third derivative is bounded by the second, so this much of a step always descends.
            guess += copysign(portable_log(1 + fabs(move)), move)
        return residual

    cdef double differentiate(
        self, Examples examples, size_t example, const double* margins, double* slopes, float* curvature
    ) noexcept nogil:
        cdef double cost = self.cost * examples.weight(example), amount = examples.targets[example]
        cdef double margin = within(margins[0] + examples.base_score(example), -LARGEST_LOG_MEAN, LARGEST_LOG_MEAN)
        cdef Slope slope = self.slope_at(margin, amount)
        slopes[0] = cost * (slope.rising - slope.falling)
        curvature[0] = cost * self.bend_of(slope)
        return cost * self.value_at(margin, amount, slope)


@cython.final
cdef class PearsonLoss(AmountLoss):
    """For standard errors alone: its value is half of Pearson's chi-square, and its curvature Fisher's information."""

    cdef double differentiate(
        self, Examples examples, size_t example, const double* margins, double* slopes, float* curvature
    ) noexcept nogil:
        cdef double cost = self.cost * examples.weight(example)
        cdef double margin = within(margins[0] + examples.base_score(example), -LARGEST_LOG_MEAN, LARGEST_LOG_MEAN)
        cdef Slope slope = self.slope_at(margin, examples.targets[example])
        slopes[0] = 0
        curvature[0] = cost * slope.rising
        return cost * (slope.rising - slope.falling) * (1 - slope.falling / slope.rising) / 2
