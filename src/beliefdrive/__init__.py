"""Learn a vehicle's dynamics and uncertainty from driving logs, and plan with both."""
