from perceptron.cli import perceptron

perceptron()
