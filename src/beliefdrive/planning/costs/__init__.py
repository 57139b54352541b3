"""The costs of driving, each a small piece. All are in seconds of delay, charged per second.

Hazards are evaluated at every sigma point and reduced by the risk measure. The others see the mean.
"""
