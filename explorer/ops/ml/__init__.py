"""Classical machine learning: feature preparation, linear models, trees and support vector machines."""
