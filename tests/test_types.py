"""mypy knows the attributes of the model's state, in compiled code as in Python."""

from mypy import api

PROGRAM = """
from streamrec.model.learning.learner import Learner
from streamrec.model.storage.records import Slot

def misspelt(learner: Learner) -> None:
    learner.model.users[1].bias = learner.model.items[1].features.bias
    learner.modle
    learner.model.totals.evnets = 1
    learner.model.users[1].bais
    learner.model.learned.fold_in.priors.tatse
    learner.model.slots.column(Slot.tiem)
"""


def test_a_misspelt_attribute_is_an_error():
    report, _, _ = api.run(["-c", PROGRAM, "--config-file=", "--follow-imports=silent"])
    wrong = [line.split('"')[3] for line in report.splitlines() if "[attr-defined]" in line]
    assert wrong == ["modle", "evnets", "bais", "tatse", "tiem"]
