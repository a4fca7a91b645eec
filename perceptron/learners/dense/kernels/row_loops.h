/* Loops over a matrix of [count, width]. rows.h includes this file once for each type `real`. */

/* Fills in `centred`, which is the rows less `shift`, and the squared length of each centred row. */
CLONED void TYPED(centre)(const real *row, size_t count, size_t width, const real *shift, real *centred, real *norms) {
    for (size_t i = 0; i < count; i++, row += width, centred += width) {
        /* There are always eight partial sums, so that the length of the processor's vectors changes no rounding. */
        real sums[8] = {0};
        real norm = 0;
        size_t j = 0;
        FETCH_AHEAD(row, width);
        for (; j + 8 <= width; j += 8) {
            SIMD for (int k = 0; k < 8; k++) {
                real value = row[j + k] - shift[j + k];
                centred[j + k] = value;
                sums[k] += value * value;
            }
        }
        for (; j < width; j++) {
            real value = row[j] - shift[j];
            centred[j] = value;
            norm += value * value;
        }
        for (int k = 0; k < 4; k++) norm += sums[k] + sums[k + 4];
        norms[i] = norm;
    }
}

/* Finds for each row the first cluster with the least products[cluster][row] + offsets[cluster], and that least value.
 * The clusters are numbered with reals, so that they fill the same vector lanes as the distances. */
CLONED void TYPED(find_nearest)(const real *products, size_t count, size_t clusters, const real *offsets,
                                real *nearest, real *least) {
    for (size_t i = 0; i < count; i++) {
        least[i] = INFINITY;
        nearest[i] = 0;
    }
    for (size_t cluster = 0; cluster < clusters; cluster++, products += count) {
        real offset = offsets[cluster];
        real number = cluster;
        SIMD for (size_t i = 0; i < count; i++) {
            real distance = products[i] + offset;
            real old_least = least[i];
            real old_nearest = nearest[i];
            /* The numbers only rise, so a maximum can make the choice. Unlike a conditional store, it vectorises. */
            real candidate = distance < old_least ? number : 0;
            nearest[i] = candidate > old_nearest ? candidate : old_nearest;
            least[i] = distance < old_least ? distance : old_least;
        }
    }
}

/* Adds each weighted row to its cluster's row of `sums`, and its weight to the cluster's mass. */
CLONED void TYPED(add_to_clusters)(const real *row, size_t count, size_t width, const real *nearest,
                                   const real *weights, double *sums, double *masses) {
    for (size_t i = 0; i < count; i++, row += width) {
        size_t cluster = (size_t)nearest[i];
        double weight = weights[i];
        double *sum = sums + cluster * width;
        masses[cluster] += weight;
        SIMD for (size_t j = 0; j < width; j++) sum[j] += weight * row[j];
    }
}
