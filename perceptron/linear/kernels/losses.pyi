from perceptron.core.records import Array

class Loss:
    @property
    def width(self) -> int: ...

class BinaryLogisticLoss(Loss):
    def __init__(self, costs: Array) -> None: ...

class MultinomialLoss(Loss):
    def __init__(self, costs: Array) -> None: ...
