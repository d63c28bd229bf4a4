from . import strategies
from ._certificates._certificate import Certificate
from ._certificates._certify import certify
from ._certificates._conic._program import certify_program
from ._checker._call._command import Command
from ._checker._check_solver import check_path, check_solver, parametrize_with_checks
from ._checker._report import Check, Report
from ._proofs import Proof, prove
from ._selfcheck._verify import verify
from ._theory._coherence import Coherence, coherence
from ._theory._extremes import Interval
from ._theory._guarantee import Guarantee, guarantee
from ._theory._isometry import Isometry, isometry, restricted_isometry
from ._theory._recovery import certify_recovery
from ._theory._transition import PhaseTransition, phase_transition
from ._trace import Trace, plot_traces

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
    "Trace",
    "certify",
    "certify_program",
    "certify_recovery",
    "check_path",
    "check_solver",
    "coherence",
    "guarantee",
    "isometry",
    "parametrize_with_checks",
    "phase_transition",
    "plot_traces",
    "prove",
    "restricted_isometry",
    "strategies",
    "verify",
]
