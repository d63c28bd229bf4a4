"""Judging: certificates, coherences, and the checks behind `bgsc verify`."""

from bgsc.verification import strategies
from bgsc.verification._certify import Certificate, certify
from bgsc.verification._coherence import Coherence, coherence
from bgsc.verification._report import Check, Report
from bgsc.verification._verify import verify

__all__ = ["Certificate", "Check", "Coherence", "Report", "certify", "coherence", "strategies", "verify"]
