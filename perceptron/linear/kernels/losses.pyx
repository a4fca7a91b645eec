"""The losses of linear models of rows. To add one, derive a class from `Loss`.

An example has `width` margins, each the dot product of its features with a column of weights. The optimisers compute
the margins and move the weights. A loss turns margins into a value and its derivatives, and it alone reads the
example's target. All that it returns is already multiplied by the example's cost.
"""

cimport cython
from libc.math cimport exp, fabs, log, log1p, sqrt
from libc.stdint cimport uint32_t

from perceptron.linear.kernels.implicit cimport SoftmaxEquation, solve_exponential, solve_sigmoid, solve_softmax
from perceptron.core.kernels.portable_math cimport portable_exp, portable_log, sigmoid, softmax


def logarithm(double number):
    """Unlike `math.log`, it gives the same bits on every host."""
    return portable_log(number)


def exponential(double number):
    """Likewise, for a number under 700."""
    return portable_exp(number)


cdef class Loss:
    """What the optimisers need of a loss. Every array is [width].

    Threads share a loss, so its methods must not change it.
    """

    def __init__(self):
        raise TypeError("Loss is an abstract class")

    cdef const void* targets(self, Examples examples) noexcept nogil:
        """Returns the array that the loss reads its targets from, so that they can be prefetched."""
        return NULL

    cdef double initial_curvature(self, Examples examples, size_t example, double scale) noexcept nogil:
        """Returns `scale` times a guess at the second derivative, for when no margin is known yet."""
        return 0

    cdef double implicit_step(
        self, Examples examples, size_t example, const Margins* margins, bint anchored, double scale,
        Update* updates, double* scratch,
    ) noexcept nogil:
        """Fills in the updates, with each curvature times `scale`. Returns the loss at the mixed margins."""
        return 0

    cdef void differentiate_portably(
        self, Examples examples, size_t example, Margins* margins, Update* updates, double* scratch
    ) noexcept nogil:
        """Fills in the updates for the mixed margins, as a step of no length does. It overwrites the other margins."""
        cdef size_t k
        for k in range(self.width):
            margins[k] = Margins(current=margins[k].mixed, mixed=margins[k].mixed, anchor=0, sensitivity=0)
        self.implicit_step(examples, example, margins, False, 1, updates, scratch)

    cdef double differentiate(
        self, Examples examples, size_t example, const double* margins, double* slopes, float* curvature
    ) noexcept nogil:
        """Returns the loss, and fills in its derivative by each margin.

        In `curvature` a scalar loss leaves its second derivative. Any other loss leaves what the two methods below
        will need to know of these margins.
        """
        return 0

    cdef void hessian_product(
        self, Examples examples, size_t example, const float* curvature, const double* vector, double* product
    ) noexcept nogil:
        """Multiplies the vector by the Hessian with respect to the margins. A scalar loss needs no such method."""

    cdef void hessian_diagonal(
        self, Examples examples, size_t example, const float* curvature, double* diagonal
    ) noexcept nogil:
        """Fills in the diagonal of that Hessian. A scalar loss needs no such method."""


cdef class ClassificationLoss(Loss):
    """A loss whose target is the example's label. An example's cost is its weight times the cost of its label."""

    cdef const double[::1] costs  # [labels]

    def __cinit__(self):
        self.target_bytes = sizeof(uint32_t)

    cdef const void* targets(self, Examples examples) noexcept nogil:
        return examples.labels


cdef inline double cost_of(ClassificationLoss loss, Examples examples, size_t example) noexcept nogil:
    return examples.weight(example) * loss.costs[examples.label(example)]


cdef inline Update logistic_update(
    double cost, double residual, double probability, bint is_target, double scale
) noexcept nogil:
    cdef double error = probability - is_target
    # The second derivative alone is near 0 on a confident mistake, just where a long step is least safe.
    cdef double curvature = probability * (1 - probability) + error * error
    return Update(cost * error, cost * scale * curvature, cost * residual, cost * probability)


@cython.final
cdef class BinaryLogisticLoss(ClassificationLoss):
    """The log-loss of two labels. The one margin plus any base score is the log-odds of the second label."""

    cdef double first_curvature

    def __init__(self, const double[::1] costs, double first_curvature=0.25):
        self.first_curvature = first_curvature
        if len(costs) != 2:
            raise ValueError("a binary loss needs the costs of two labels")
        self.costs = costs
        self.width = 1
        self.is_scalar = True

    cdef double initial_curvature(self, Examples examples, size_t example, double scale) noexcept nogil:
        return cost_of(self, examples, example) * scale * self.first_curvature

    cdef double implicit_step(
        self, Examples examples, size_t example, const Margins* margins, bint anchored, double scale,
        Update* updates, double* scratch,
    ) noexcept nogil:
        cdef bint is_positive = examples.label(example)
        cdef double cost = cost_of(self, examples, example)
        return binary_step(margins[0], examples.base_score(example), is_positive, cost, anchored, scale, updates)

    cdef double differentiate(
        self, Examples examples, size_t example, const double* margins, double* slopes, float* curvature
    ) noexcept nogil:
        cdef double margin = margins[0] + examples.base_score(example)
        return binary_derivatives(margin, examples.label(example), cost_of(self, examples, example), slopes, curvature)


cdef inline double binary_step(
    Margins margins, double base, bint is_positive, double cost, bint anchored, double scale, Update* update
) noexcept nogil:
    cdef double mixed = base + margins.mixed
    cdef double target = sigmoid(base + margins.anchor) if anchored else is_positive
    # The loss comes before the step, so that the processor works on the slow divisions of both at once.
    cdef double probability = sigmoid(mixed)
    # It is the loss of the likelier label, plus the size of the margin if that label is wrong.
    cdef double disagreement = (1 - 2 * is_positive) * mixed
    cdef double loss = positive_part(disagreement) + portable_log(1 / max(probability, 1 - probability))
    cdef double residual = solve_sigmoid(base + margins.current, cost * margins.sensitivity, target)
    update[0] = logistic_update(cost, residual, probability, is_positive, scale)
    update.bend = cost * probability * (1 - probability)
    return cost * loss


cdef inline double binary_derivatives(
    double margin, bint is_positive, double cost, double* slope, float* curvature
) noexcept nogil:
    cdef double sign = 2.0 * is_positive - 1
    cdef double agreement = sign * margin
    cdef double odds = exp(-fabs(agreement))  # of the less likely label
    slope[0] = -sign * cost * max(odds, <double>(agreement < 0)) / (1 + odds)
    curvature[0] = cost * odds / ((1 + odds) * (1 + odds))
    return cost * (log1p(odds) + positive_part(-agreement))


@cython.final
cdef class IndependentLoss(ClassificationLoss):
    """For rows with any number of labels: the sum of a log-loss for each label, which the row either has or lacks."""

    cdef double cost, first_curvature

    def __init__(self, size_t label_count, double cost, double first_curvature):
        self.width = self.scratch_size = label_count
        self.cost, self.first_curvature = cost, first_curvature

    cdef inline void mark_labels(self, Examples examples, size_t example, double* marks) noexcept nogil:
        """Fills in 1 for each label that the row has, and 0 for the others."""
        cdef size_t k
        for k in range(self.width):
            marks[k] = 0
        for k in range(examples.label_count(example)):
            marks[examples.label_map[examples.local_label(example, k)]] = 1

    cdef double initial_curvature(self, Examples examples, size_t example, double scale) noexcept nogil:
        return self.cost * examples.weight(example) * scale * self.first_curvature

    cdef double implicit_step(
        self, Examples examples, size_t example, const Margins* margins, bint anchored, double scale,
        Update* updates, double* scratch,
    ) noexcept nogil:
        cdef double loss = 0, cost = self.cost * examples.weight(example)
        cdef size_t k
        self.mark_labels(examples, example, scratch)
        for k in range(self.width):
            loss += binary_step(margins[k], 0, scratch[k] != 0, cost, anchored, scale, updates + k)
        return loss

    cdef double differentiate(
        self, Examples examples, size_t example, const double* margins, double* slopes, float* curvature
    ) noexcept nogil:
        cdef double loss = 0, cost = self.cost * examples.weight(example)
        cdef size_t k
        self.mark_labels(examples, example, slopes)
        for k in range(self.width):
            loss += binary_derivatives(margins[k], slopes[k] != 0, cost, slopes + k, curvature + k)
        return loss

    cdef void hessian_product(
        self, Examples examples, size_t example, const float* curvature, const double* vector, double* product
    ) noexcept nogil:
        cdef size_t k
        for k in range(self.width):
            product[k] = curvature[k] * vector[k]

    cdef void hessian_diagonal(
        self, Examples examples, size_t example, const float* curvature, double* diagonal
    ) noexcept nogil:
        cdef size_t k
        for k in range(self.width):
            diagonal[k] = curvature[k]


cdef inline double positive_part(double number) noexcept nogil:
    """Returns max(number, 0), without a branch."""
    return (number + fabs(number)) / 2


@cython.final
cdef class MultinomialLoss(ClassificationLoss):
    """The log-loss of a softmax, with a margin for each label. Its `curvature` holds the probabilities."""

    def __init__(self, const double[::1] costs):
        self.costs = costs
        self.width = len(costs)
        self.is_coupled = self.width > 1
        self.scratch_size = 7 * self.width

    cdef double initial_curvature(self, Examples examples, size_t example, double scale) noexcept nogil:
        return cost_of(self, examples, example) * scale * (1.0 / self.width)

    cdef double implicit_step(
        self, Examples examples, size_t example, const Margins* margins, bint anchored, double scale,
        Update* updates, double* scratch,
    ) noexcept nogil:
        cdef size_t k, width = self.width
        cdef size_t label = examples.label(example)
        cdef double cost = cost_of(self, examples, example)
        cdef double* probabilities = scratch  # at the mixed margins
        cdef SoftmaxEquation equation = SoftmaxEquation(
            width=width,
            margins=scratch + width,
            sensitivities=scratch + 2 * width,
            targets=scratch + 3 * width,
            residuals=scratch + 4 * width,
            guesses=scratch + 5 * width,
            probabilities=scratch + 6 * width,
        )
        for k in range(width):
            equation.margins[k] = margins[k].current
            equation.sensitivities[k] = cost * margins[k].sensitivity
            equation.targets[k] = margins[k].anchor if anchored else k == label
            probabilities[k] = margins[k].mixed
        if anchored:
            softmax(equation.targets, equation.targets, width)
        cdef double log_normaliser = softmax(probabilities, probabilities, width)
        solve_softmax(equation)
        for k in range(width):
            updates[k] = logistic_update(cost, equation.residuals[k], probabilities[k], k == label, scale)
        return cost * (log_normaliser - margins[label].mixed)

    cdef double differentiate(
        self, Examples examples, size_t example, const double* margins, double* slopes, float* curvature
    ) noexcept nogil:
        cdef size_t k, width = self.width
        cdef size_t label = examples.label(example)
        cdef double cost = cost_of(self, examples, example)
        cdef double largest = margins[label]
        cdef double probability, total = 0
        for k in range(width):
            largest = max(largest, margins[k])
        for k in range(width):
            slopes[k] = exp(margins[k] - largest)
            total += slopes[k]
        for k in range(width):
            probability = slopes[k] / total
            curvature[k] = probability
            slopes[k] = cost * (probability - (k == label))
        return cost * (largest - margins[label] + log(total))

    cdef void hessian_product(
        self, Examples examples, size_t example, const float* curvature, const double* vector, double* product
    ) noexcept nogil:
        cdef const float* probabilities = curvature
        cdef double cost = cost_of(self, examples, example)
        cdef double mean = 0, total = 0
        cdef size_t k, width = self.width
        for k in range(width):
            mean += probabilities[k] * vector[k]
            total += probabilities[k]
        # In single precision the total is not quite 1, and the Hessian must stay positive semidefinite.
        mean /= total
        for k in range(width):
            product[k] = cost * probabilities[k] * (vector[k] - mean)

    cdef void hessian_diagonal(
        self, Examples examples, size_t example, const float* curvature, double* diagonal
    ) noexcept nogil:
        cdef double cost = cost_of(self, examples, example)
        cdef double probability
        cdef size_t k
        for k in range(self.width):
            probability = curvature[k]
            diagonal[k] = probability * (cost * (1 - probability))


cdef class RegressionLoss(Loss):
    """A loss whose target is a number. Its one margin includes any base score."""

    def __init__(self, double cost):
        self.cost = cost
        self.target_bytes = sizeof(double)
        self.width = 1
        self.is_scalar = True

    cdef const void* targets(self, Examples examples) noexcept nogil:
        return examples.targets


@cython.final
cdef class SquaredLoss(RegressionLoss):
    """Half the squared error. Margins are measured from `label_offset`, so that they need fewer digits."""

    cdef double label_offset

    def __init__(self, double cost, double label_offset=0):
        super().__init__(cost)
        self.label_offset = label_offset

    cdef inline double target_of(self, Examples examples, size_t example) noexcept nogil:
        return examples.targets[example] - examples.base_score(example) - self.label_offset

    cdef double initial_curvature(self, Examples examples, size_t example, double scale) noexcept nogil:
        return self.cost * examples.weight(example) * scale

    cdef double implicit_step(
        self, Examples examples, size_t example, const Margins* margins, bint anchored, double scale,
        Update* updates, double* scratch,
    ) noexcept nogil:
        cdef double cost = self.cost * examples.weight(example)
        cdef double target = self.target_of(examples, example)
        cdef double error = margins.mixed - target
        cdef double residual = (margins.current - (margins.anchor if anchored else target))
        residual /= 1 + cost * margins.sensitivity
        updates[0] = Update(gradient=cost * error, curvature=cost * scale, descent=cost * residual, bend=cost)
        return cost * error * error / 2

    cdef double differentiate(
        self, Examples examples, size_t example, const double* margins, double* slopes, float* curvature
    ) noexcept nogil:
        cdef double cost = self.cost * examples.weight(example)
        cdef double error = margins[0] - self.target_of(examples, example)
        slopes[0] = cost * error
        curvature[0] = cost
        return cost * error * error / 2


cdef double LARGEST_LOG_MEAN = 80  # far above the logarithm of any target, and short of overflow
# One shard's weights may overrate another's outlier by many powers of ten, and that row's gradient would ruin the next
# round. So for SVRG the loss goes on as a straight line, from where the mean is this many times the count plus the
# usual count.
cdef double LARGEST_OVERESTIMATE = 1000
cdef double LEAST_CEILING = 1e-30


@cython.final
cdef class PoissonLoss(RegressionLoss):
    """Half the deviance. The margin is the logarithm of the mean."""

    cdef double usual_target

    def __init__(self, double cost, double usual_target):
        super().__init__(cost)
        self.usual_target = usual_target

    cdef double initial_curvature(self, Examples examples, size_t example, double scale) noexcept nogil:
        cdef double curvature = self.step_curvature(self.usual_target, examples.targets[example])
        return self.cost * examples.weight(example) * scale * curvature

    cdef inline double step_curvature(self, double mean, double count) noexcept nogil:
        # The second derivative is the mean, which is near 0 on a count that was far underrated.
        cdef double curvature = (mean + count) / 2
        # Long steps rely on the noise of many rows cancelling. That of a row which outweighs many others does not.
        return curvature * sqrt(max(1, curvature / (self.usual_target + 1)))

    cdef double implicit_step(
        self, Examples examples, size_t example, const Margins* margins, bint anchored, double scale,
        Update* updates, double* scratch,
    ) noexcept nogil:
        cdef double cost = self.cost * examples.weight(example)
        cdef double count = examples.targets[example], base = examples.base_score(example)
        cdef double ceiling = portable_log(LARGEST_OVERESTIMATE * (count + self.usual_target) + LEAST_CEILING)
        cdef double mixed = base + margins.mixed
        cdef double mean = portable_exp(min(mixed, ceiling))
        cdef double target = portable_exp(min(base + margins.anchor, ceiling)) if anchored else count
        cdef double current = min(base + margins.current, ceiling)
        cdef double residual = solve_exponential(current, cost * margins.sensitivity, target)
        cdef double curvature = self.step_curvature(mean, count)
        updates[0] = Update(cost * (mean - count), cost * scale * curvature, cost * residual, cost * mean)
        mean *= 1 + positive_part(mixed - ceiling)
        return cost * (mean - count + (count * (portable_log(count) - mixed) if count else 0))

    cdef double differentiate(
        self, Examples examples, size_t example, const double* margins, double* slopes, float* curvature
    ) noexcept nogil:
        cdef double cost = self.cost * examples.weight(example)
        cdef double count = examples.targets[example], margin = margins[0] + examples.base_score(example)
        cdef double mean = exp(min(margin, LARGEST_LOG_MEAN))
        slopes[0] = cost * (mean - count)
        curvature[0] = cost * mean
        return cost * (mean - count + (count * (log(count) - min(margin, LARGEST_LOG_MEAN)) if count else 0))
