from . import strategies
from ._certify import Certificate, certify
from ._coherence import Coherence, coherence
from ._extremes import Interval
from ._guarantee import Guarantee, guarantee
from ._isometry import Isometry, isometry, restricted_isometry
from ._recovery import certify_recovery
from ._report import Check, Report
from ._transition import PhaseTransition, phase_transition
from ._verify import verify

__all__ = [
    "Certificate",
    "Check",
    "Coherence",
    "Guarantee",
    "Interval",
    "Isometry",
    "PhaseTransition",
    "Report",
    "certify",
    "certify_recovery",
    "coherence",
    "guarantee",
    "isometry",
    "phase_transition",
    "restricted_isometry",
    "strategies",
    "verify",
]
