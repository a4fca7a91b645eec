from perceptron.linear.kernels.losses import Loss

class TweedieLoss(Loss):
    def __init__(self, cost: float, power: float, usual_amount: float) -> None: ...

class PearsonLoss(Loss):
    def __init__(self, cost: float, power: float) -> None: ...
