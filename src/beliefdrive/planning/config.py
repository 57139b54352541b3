"""The planner's settings."""

from dataclasses import dataclass
from numbers import Integral, Real

from beliefdrive.errors import InputError
from beliefdrive.planning.propagation import FORMS, NOISES
from beliefdrive.planning.risk import RISK_MEASURES
from beliefdrive.systems.system import MAX_DELAY

ENGINES = ("auto", "cpu", "cuda", "xla")
MAX_SAMPLES = 262_144


def _is_real(value: object) -> bool:
    return isinstance(value, Real)


@dataclass(frozen=True, kw_only=True)
class PlannerConfig:
    samples: int = 1024
    horizon: float | None = None
    """In seconds. By default the model's own, and for a vehicle at least 9 √(L / g): 5 s for an RZR."""
    sigma_scale: float = 1.0
    """c_σ, the factor on the belief's standard deviations: higher is more cautious, and 0 ignores them.

    Below 1 it is also the weight of the tube's risk. The rest goes to the hazards at the mean.
    """
    max_speed: float | None = None
    """In m/s. By default just inside the speeds that the model was trained on."""
    max_steer: float = 1.0
    """As a share of full lock, or for a rover of the highest yaw rate that it was trained on."""
    max_steer_rate: float | None = None
    """In full locks a second. By default it follows from the vehicle's size: about 4 for an RZR."""
    delay: float = 0.0
    """Seconds from a command to its effect, on top of the delay that the model learned from its logs."""
    risk: str = "cvar"
    """How the sigma points' costs are reduced: `cvar`, `max` or `mean`."""
    tail_fraction: float = 0.2
    """The worst share of the sigma points that CVaR averages."""
    closed_loop: bool = True
    """Whether the tube counts on the corrections that replanning will make."""
    self_check: bool = True
    """Whether to compare the model with the last seconds of driving, and correct or widen it."""
    form: str = "fast"
    """`fast` draws sigma points for the costs alone. `literal` passes them through the dynamics too."""
    noise: str = "learned"
    """`learned`, or for comparison `constant` (one Q everywhere) or `none` (the mean alone)."""
    grip_spread: float = 1.0
    """The ground ahead may have exp(−this) of the trained friction. 0 trusts it to have all.

    A c_σ above 1 raises it in proportion, by half at most.
    """
    margin: float = 0.0
    """Room to keep from obstacles on top of the tube, in body widths."""
    margin_growth: float = 0.0
    """More room, as a share of speed times look-ahead time."""
    screening: bool = True
    """Whether to skip the tube of samples whose mean alone costs too much for them to be averaged.

    The plans are the same. Without it a step usually takes longer, but always about equally long.
    """
    engine: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in {
            "engine": ENGINES,
            "risk": RISK_MEASURES,
            "form": FORMS,
            "noise": NOISES,
        }.items():
            if getattr(self, name) not in choices:
                raise InputError(
                    f"{name} is {getattr(self, name)!r}, but must be one of: {', '.join(choices)}."
                )
        for name, low, high in (("samples", 1, MAX_SAMPLES), ("seed", 0, 2**64)):
            if not (isinstance(value := getattr(self, name), Integral) and low <= int(value) <= high):
                raise InputError(f"{name} is {value!r}, but must be a whole number from {low} to {high:,}.")
        for name, most in {
            "sigma_scale": 100,
            "delay": MAX_DELAY,
            "grip_spread": 10,
            "margin": 10,
            "margin_growth": 1,
        }.items():
            if not (_is_real(value := getattr(self, name)) and 0 <= value <= most):
                raise InputError(f"{name} is {value!r}, but must be from 0 to {most:g}.")
        highest = {
            "horizon": 60,
            "max_speed": 200,
            "max_steer": 1,
            "max_steer_rate": 1000,
            "tail_fraction": 1,
        }
        for name, high in highest.items():
            value = getattr(self, name)
            if value is None and name in ("horizon", "max_speed", "max_steer_rate"):
                continue
            if not (_is_real(value) and 0 < value <= high):
                raise InputError(f"{name} is {value!r}, but must be above 0 and at most {high}.")
