"""The built-in systems, by the `kind` that vehicle files and model files name."""

from beliefdrive.systems.car import Car
from beliefdrive.systems.ground_vehicle import GroundVehicle
from beliefdrive.systems.skid_steer import SkidSteer

KINDS: dict[str, type[GroundVehicle]] = {system.kind: system for system in (Car, SkidSteer)}
