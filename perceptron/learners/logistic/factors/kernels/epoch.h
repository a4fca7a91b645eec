/* One pass of a factorisation machine over some rows, eight factors at a time. epoch.pyx gives the method. */
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "../../../../core/kernels/portable_math.h"
#include "../../../../core/kernels/simd.h"

#define LANES 8
#define MOST_GROUPS 32
#define ROWS_AHEAD 2
#define LARGEST_LOG_ODDS 40
#define INLINED static inline __attribute__((always_inline))

typedef float Lanes __attribute__((vector_size(4 * LANES), aligned(4)));

/* All that a row needs to know of eight factors of one feature. Lanes that no factor uses hold zeros. */
typedef struct {
    Lanes current;
    Lanes start; /* as the round began */
    Lanes variance;
    Lanes step;
    Lanes shrinkage; /* the step, times one row's share of the penalty */
    Lanes curvature; /* which the pass adds up, at `start` */
} Group;

typedef struct {
    float linear; /* the score of the linear model */
    float target;
    float cost;
} Row;

typedef struct {
    Group *table;       /* [features, groups], by local id */
    const Lanes *drift; /* likewise: the shrinkage times the centre of the penalty; NULL if that is 0 */
    size_t groups;
    const uint32_t *offsets, *features;
    const float *values;
    const Row *rows;
    bool is_logistic;
    double intercept, start_intercept, intercept_step;
    /* Sums over the rows, each times its cost. */
    double loss;     /* at the start */
    double variance; /* of the score */
} Pass;

typedef struct {
    double loss, slope, bend;
} Fit;

/* The bend of the log-loss is near 0 on a confident mistake. The squared slope is not, and has the same mean. */
INLINED Fit fit_of(double score, double target, bool is_logistic) {
    if (!is_logistic) return (Fit){(score - target) * (score - target), score - target, 1};
    double clipped = score > LARGEST_LOG_ODDS ? LARGEST_LOG_ODDS : score > -LARGEST_LOG_ODDS ? score : -LARGEST_LOG_ODDS;
    double odds = portable_exp(clipped), probability = odds / (1 + odds), slope = probability - target;
    double loss = portable_log(1 + odds) - target * clipped + (score - clipped) * slope;
    return (Fit){loss, slope, (probability * (1 - probability) + slope * slope) / 2};
}

INLINED double sum_of_lanes(const Lanes *lanes) {
    const float *each = (const float *)lanes;
    return ((each[0] + each[4]) + (each[1] + each[5])) + ((each[2] + each[6]) + (each[3] + each[7]));
}

/* The entry past a row's last is the constant 1, which is the feature of the local id 0. */
INLINED size_t feature_at(const Pass *pass, size_t at, size_t end) { return at < end ? pass->features[at] : 0; }

INLINED void learn_row(Pass *pass, size_t example, size_t groups, bool has_values) {
    size_t first = pass->offsets[example], end = pass->offsets[example + 1];
    Row row = pass->rows[example];
    Lanes sums[MOST_GROUPS], start_sums[MOST_GROUPS], variances[MOST_GROUPS];
    Lanes pairs = {0}, start_pairs = {0}, sensitivity = {0}, variance = {0};

    for (size_t group = 0; group < groups; group++) {
        Lanes sum = {0}, start_sum = {0}, sum_variance = {0};
        for (size_t at = first; at <= end; at++) {
            const Group *own = pass->table + feature_at(pass, at, end) * groups + group;
            float value = has_values && at < end ? pass->values[at] : 1;
            Lanes term = value * own->current, start_term = value * own->start;
            pairs += term * sum, start_pairs += start_term * start_sum;
            variance += value * value * own->variance * sum_variance;
            sum += term, start_sum += start_term, sum_variance += value * value * own->variance;
        }
        for (size_t at = first; at <= end; at++) {
            const Group *own = pass->table + feature_at(pass, at, end) * groups + group;
            float value = has_values && at < end ? pass->values[at] : 1;
            Lanes slope = value * (sum - value * own->current);
            sensitivity += own->step * slope * slope, variance += own->variance * slope * slope;
        }
        sums[group] = sum, start_sums[group] = start_sum, variances[group] = sum_variance;
    }

    Fit now = fit_of(row.linear + pass->intercept + sum_of_lanes(&pairs), row.target, pass->is_logistic);
    Fit at_start = fit_of(row.linear + pass->start_intercept + sum_of_lanes(&start_pairs), row.target, pass->is_logistic);
    pass->loss += row.cost * at_start.loss;
    pass->variance += row.cost * sum_of_lanes(&variance);
    /* The step is implicit, so it cannot overshoot. */
    double firmness = pass->is_logistic ? 2 * now.bend : 1;
    float descent = row.cost * now.slope / (1 + row.cost * firmness * (pass->intercept_step + sum_of_lanes(&sensitivity)));
    pass->intercept -= descent * pass->intercept_step;
    float bend = row.cost * at_start.bend;

    for (size_t group = 0; group < groups; group++)
        for (size_t at = first; at <= end; at++) {
            size_t place = feature_at(pass, at, end) * groups + group;
            Group *own = pass->table + place;
            float value = has_values && at < end ? pass->values[at] : 1;
            Lanes slope = value * (sums[group] - value * own->current);
            Lanes start_slope = value * (start_sums[group] - value * own->start);
            Lanes doubt = bend * value * value * (variances[group] - value * value * own->variance);
            Lanes moved = own->current - descent * own->step * slope;
            if (pass->drift) moved += pass->drift[place];
            own->current = moved / (1 + own->step * doubt + own->shrinkage);
            own->curvature += bend * start_slope * start_slope + doubt;
        }
}

INLINED void prefetch_row(const Pass *pass, size_t example) {
    for (size_t at = pass->offsets[example]; at < pass->offsets[example + 1]; at++)
        for (size_t byte = 0; byte < sizeof(Group); byte += 64)
            __builtin_prefetch((const char *)(pass->table + pass->features[at] * pass->groups) + byte);
}

CLONED void run_pass(Pass *pass, const uint32_t *order, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (i + ROWS_AHEAD < count) prefetch_row(pass, order[i + ROWS_AHEAD]);
        /* With constants, the compiler drops the loops over groups and the multiplications by 1. */
        if (pass->groups == 1 && !pass->values) learn_row(pass, order[i], 1, false);
        else if (pass->groups == 1) learn_row(pass, order[i], 1, true);
        else learn_row(pass, order[i], pass->groups, pass->values);
    }
}
