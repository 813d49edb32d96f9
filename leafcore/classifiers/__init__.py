"""Candidate classifiers, by the name that `--classifier` and `make_classifier` take."""

# A tie goes to the earlier, so those with finely graded probabilities come first.
CLASSIFIERS = {
    "svm": "leafcore.classifiers.svm:SupportVectors",
    "lda": "leafcore.classifiers.lda:LinearDiscriminant",
    "ann": "leafcore.classifiers.ann:Perceptron",
    "pnn": "leafcore.classifiers.pnn:ParzenWindows",
    "knn": "leafcore.classifiers.knn:NearestNeighbours",
    "rf": "leafcore.classifiers.forest:RandomForest",
}
