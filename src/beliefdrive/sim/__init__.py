"""The MuJoCo vehicle, its courses and the closed loop. Shares no dynamics with the model."""
