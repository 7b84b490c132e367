"""What every adapter must do, as cases that run without a server or a test framework."""

from memoryadmin_sdk.contract.cases import CASES
from memoryadmin_sdk.contract.trial import Broken, NotApplicable, Rig, RigMaker, run_case

__all__ = ["CASES", "Broken", "NotApplicable", "Rig", "RigMaker", "run_case"]
