"""Candidate classifiers, by the name that `--classifier` and `make_classifier` take."""

CLASSIFIERS = {
    "lda": "leafcore.classifiers.lda:LinearDiscriminant",
    "svm": "leafcore.classifiers.svm:SupportVectors",
    "ann": "leafcore.classifiers.ann:Perceptron",
    "knn": "leafcore.classifiers.knn:NearestNeighbours",
    "rf": "leafcore.classifiers.forest:RandomForest",
    "pnn": "leafcore.classifiers.pnn:ParzenWindows",
}
