# The part of svrg.pyx for a model that has weights only in some cells. A module of its own would slow the set-up.

cdef struct Span:  # of a feature's weights in an epoch's table
    size_t start
    size_t end


def seen_cells(shard, size_t label_count):
    """Returns the ascending cells whose feature and label the shard has in one row, and all those of the bias."""
    cdef Examples examples = Examples(shard)
    cdef KeyTable cells = KeyTable()
    cdef uint32_t[::1] model_rows = examples.rows_by_id()
    cdef size_t i, k, example, label
    cdef SparseRow row
    with nogil:
        for i in range(label_count):
            cells.intern(make_cell(model_rows[BIAS_ID], i))
        for example in range(examples.count):
            row = sparse_row(examples, example)
            for k in range(examples.label_count(example)):
                label = examples.label_map[examples.local_label(example, k)]
                for i in range(row.length):
                    if model_rows[row.features[i]] != NONE:
                        cells.intern(make_cell(model_rows[row.features[i]], label))
    return cells.in_order()[0]


@cython.final
cdef class SparseEpoch:
    """An `Epoch` in the sparse layout. The round has a width of 1, and a row for each of the model's `cells`."""

    cdef Round round
    cdef const uint64_t[::1] cells
    cdef object shard
    cdef Examples examples
    cdef Loss loss
    cdef float bias
    cdef Factors factors
    cdef RowSums sums
    # The weights of the shard's features, in the model's order.
    cdef Buffer table      # Weight [weights]
    cdef Buffer positions  # uint32 [weights]: in `cells`
    cdef Buffer labels     # uint32 [weights]
    cdef Buffer spans      # Span [features], by local id
    # These are for the current example.
    cdef Buffer margins    # Margins [labels]
    cdef Buffer updates    # Update [labels]
    cdef Buffer scratch    # double [loss.scratch_size]

    def __init__(self, Round round not None, const uint64_t[::1] cells, shard, Loss loss not None, float bias):
        if round.width != 1 or len(round.counts) != len(cells):
            raise ValueError("the round does not have one weight for each cell")
        self.round = round
        self.cells = cells
        self.shard = shard
        self.examples = Examples(shard)
        self.loss = loss
        self.bias = bias
        self.factors = Factors(round.penalty.l1, round.penalty.l2)
        self.table, self.positions, self.labels, self.spans = Buffer(), Buffer(), Buffer(), Buffer()
        self.margins = Buffer(loss.width * sizeof(Margins))
        self.updates = Buffer(loss.width * sizeof(Update))
        self.scratch = Buffer(loss.scratch_size * sizeof(double))
        with nogil:
            self.find_weights()

    cdef int find_weights(self) except -1 nogil:
        cdef Span* spans = <Span*>self.spans.append_zeros(self.examples.feature_count * sizeof(Span))
        cdef size_t i, row, at = 0, count = 0, cell_count = len(self.cells)
        for i in range(self.examples.feature_count):
            row = self.examples.rows[i]
            if row == NONE:
                continue
            at = seek(&self.cells[0], at, cell_count, make_cell(row, 0))
            spans[self.examples.ids[i]].start = count
            while at < cell_count and row_of(self.cells[at]) == row:
                if column_of(self.cells[at]) >= self.loss.width:
                    raise ValueError("a weight belongs to a label that the model lacks")
                self.positions.append32(at)
                self.labels.append32(column_of(self.cells[at]))
                at += 1
                count += 1
            spans[self.examples.ids[i]].end = count
        self.table.append_zeros(count * sizeof(Weight))
        return 0

    def run(self, const uint32_t[::1] order, bint first):
        """Runs as `Epoch.run` does, but returns the cells that it trained in place of rows."""
        cdef Buffer trained_cells = Buffer(), changes = Buffer()
        cdef const float[::1] curvatures = self.estimated_curvatures() if first else None
        cdef size_t i
        if len(order):
            with nogil:
                self.load_weights(&curvatures[0] if first else NULL, trained_cells, changes)
                for i in range(<size_t>len(order)):
                    self.learn(order[i])
                self.collect_changes(<Change*>changes.data)
        return trained_cells.view("Q"), changes.view("f"), self.sums

    cdef estimated_curvatures(self):
        """Returns, by local id, the mean of the loss's guess at the curvature over the rows that have the feature."""
        cdef float[::1] curvatures = zeros("f", self.examples.feature_count)
        cdef const float[::1] counts = self.shard.counts
        cdef size_t i, example, feature
        cdef double curvature
        cdef SparseRow row
        with nogil:
            for example in range(self.examples.count):
                row = sparse_row(self.examples, example)
                curvature = self.loss.initial_curvature(self.examples, example, curvature_scale(row.length))
                curvatures[BIAS_ID] += self.bias * self.bias * curvature
                for i in range(row.length):
                    curvatures[row.features[i]] += value_at(row, i) * value_at(row, i) * curvature
            for i in range(self.examples.feature_count):
                feature = self.examples.ids[i]
                curvatures[feature] /= self.examples.count if feature == BIAS_ID else counts[i]
        return curvatures

    cdef int load_weights(self, const float* estimates, Buffer trained_cells, Buffer changes) except -1 nogil:
        """`estimates` is NULL unless this is the first round."""
        cdef Weight* table = <Weight*>self.table.data
        cdef size_t i, feature, place, at
        cdef double curvature
        cdef Span span
        for i in range(self.examples.feature_count):
            feature = self.examples.ids[i]
            span = (<Span*>self.spans.data)[feature]
            for place in range(span.start, span.end):
                at = (<uint32_t*>self.positions.data)[place]
                if self.round.counts[at] > 0:
                    curvature = estimates[feature] * self.round.counts[at] if estimates else self.round.curvature[at]
                    table[place] = self.round.trained_weight(at, at, curvature)
                    trained_cells.append64(self.cells[at])
                    (<Change*>changes.extend(sizeof(Change))).moved = -table[place].current
                else:  # Its step size stays 0.
                    table[place].current = table[place].mixed = table[place].anchor = self.round.weight[at]
        return 0

    cdef inline void learn(self, size_t example) noexcept nogil:
        """Makes both moves for one example."""
        cdef SparseRow row = sparse_row(self.examples, example)
        cdef size_t i
        memset(self.margins.data, 0, self.loss.width * sizeof(Margins))
        self.step_and_score_feature(BIAS_ID, self.bias)
        for i in range(row.length):
            self.step_and_score_feature(row.features[i], value_at(row, i))
        self.sums.loss += self.loss.implicit_step(
            self.examples, example, <Margins*>self.margins.data, self.round.pace.is_anchored, curvature_scale(row.length),
            <Update*>self.updates.data, <double*>self.scratch.data,
        )
        self.update_feature(BIAS_ID, self.bias)
        for i in range(row.length):
            self.update_feature(row.features[i], value_at(row, i))
        add_slopes(&self.sums, <Update*>self.updates.data, self.loss.width, self.examples.copies(example))

    cdef inline void step_and_score_feature(self, size_t feature, float value) noexcept nogil:
        cdef Span span = (<Span*>self.spans.data)[feature]
        cdef const uint32_t* labels = <uint32_t*>self.labels.data
        cdef size_t place
        for place in range(span.start, span.end):
            step_and_score(
                <Weight*>self.table.data + place, value, self.factors, <Margins*>self.margins.data + labels[place]
            )

    cdef inline void update_feature(self, size_t feature, float value) noexcept nogil:
        cdef Span span = (<Span*>self.spans.data)[feature]
        cdef const uint32_t* labels = <uint32_t*>self.labels.data
        cdef size_t place
        for place in range(span.start, span.end):
            update_weight(<Weight*>self.table.data + place, value, (<Update*>self.updates.data)[labels[place]])

    cdef void collect_changes(self, Change* change) noexcept nogil:
        cdef const Weight* table = <Weight*>self.table.data
        cdef size_t place
        for place in range(self.table.size // sizeof(Weight)):
            if self.round.counts[(<uint32_t*>self.positions.data)[place]] > 0:
                change.moved += table[place].current
                change.gradient = table[place].gradient
                change.curvature = table[place].curvature
                change += 1
