from . import strategies
from ._certificates._certificate import Certificate
from ._certificates._certify import certify
from ._check_solver import check_solver, parametrize_with_checks
from ._coherence import Coherence, coherence
from ._command import Command
from ._extremes import Interval
from ._guarantee import Guarantee, guarantee
from ._isometry import Isometry, isometry, restricted_isometry
from ._proofs import Proof, prove
from ._recovery import certify_recovery
from ._report import Check, Report
from ._transition import PhaseTransition, phase_transition
from ._verify import verify

__all__ = [
    "Certificate",
    "Check",
    "Coherence",
    "Command",
    "Guarantee",
    "Interval",
    "Isometry",
    "PhaseTransition",
    "Proof",
    "Report",
    "certify",
    "certify_recovery",
    "check_solver",
    "coherence",
    "guarantee",
    "isometry",
    "parametrize_with_checks",
    "phase_transition",
    "prove",
    "restricted_isometry",
    "strategies",
    "verify",
]
