"""Verdicts in exact rational arithmetic, about the numbers exactly as given."""

from bgsc.verification._proofs._decide import Decision, decide
from bgsc.verification._proofs._problem import RationalProblem, is_small
from bgsc.verification._proofs._prove import Proof, prove
from bgsc.verification._proofs._rational import rational

__all__ = ["Decision", "Proof", "RationalProblem", "decide", "is_small", "prove", "rational"]
