"""Values for the `scoring` of scikit-learn's searches, under the names that sklearn-crfsuite gives them."""

from perceptron.core.extras import require
from perceptron.metrics import flat_accuracy_score, sequence_accuracy_score

require("estimators")

from sklearn.metrics import make_scorer  # noqa: E402

flat_accuracy = make_scorer(flat_accuracy_score)
sequence_accuracy = make_scorer(sequence_accuracy_score)
