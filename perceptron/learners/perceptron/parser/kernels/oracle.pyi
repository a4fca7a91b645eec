from perceptron.core.records import Array

class Oracle:
    def actions_for(self, heads: Array) -> list[int]: ...
