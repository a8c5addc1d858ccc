"""Trains the sentence classifier on its examples, writes its weights into the package and prints its marks."""

import random
from collections.abc import Callable, Sequence

import numpy as np
import torch

from keepline_service.facts.classifier import WEIGHTS
from keepline_service.facts.classifier.network import Network
from training import lessons
from training.batches import COLUMNS, OUTPUTS
from training.examples import LABELS, Example, held_out, mark, training_and_validation
from training.student import Student

SEED = 0
# The threshold is set to leave alone this share of the validation sentences that have no label.
LEFT_ALONE = 0.92
# The share of a label's score that comes from the output for "any label".
ANY_LABEL = 0.3
# Added to a label's score. A false promise or lasting fact stays in the memory, and so does one whose end is missed.
LEANING = {"promise": -0.3, "change": 0.3, "cancel": 0.3} | dict.fromkeys(
    ["standing", "health", "family", "preference", "profile"], -0.2
)


def export(student: Student, threshold: float) -> dict[str, np.ndarray]:
    arrays = student.export()
    weights, bias = student.output.weight.detach().numpy(), student.output.bias.detach().numpy()
    for speaker, labels in LABELS.items():
        outputs = [*(COLUMNS.index((speaker, label)) for label in labels), OUTPUTS - 1]
        shares = np.array([*(1 - ANY_LABEL for _ in labels), ANY_LABEL], np.float32)
        shifts = np.array([*(LEANING.get(label, 0) - threshold for label in labels), 0], np.float32)
        arrays[speaker] = np.ascontiguousarray(weights[outputs].T) * shares
        arrays[f"{speaker}_bias"] = bias[outputs] * shares + shifts
        arrays[f"{speaker}_labels"] = np.array(labels)
    return arrays


def _scorer(network: Network) -> Callable[..., dict[str, float]]:
    return lambda sentence, agent: network.scores([sentence], agent=agent)[0]


def calibrate(student: Student, validation: Sequence[Example]) -> dict[str, np.ndarray]:
    network = Network(export(student, 0))
    highest = [max(_scorer(network)(one.text, agent=one.agent).values()) for one in validation if not one.labels]
    return export(student, float(np.quantile(highest, LEFT_ALONE)))


def main() -> None:
    training, validation = training_and_validation("sentences")
    corrections, unseen_corrections = training_and_validation("corrections")
    taught = lessons.prepare(training, validation, SEED)
    print("Training the student", flush=True)
    random.seed(SEED)
    torch.manual_seed(SEED)
    student = Student(taught, training + corrections)
    student.fit(taught, training, lessons.VARIATIONS, corrections)
    arrays = calibrate(student, validation)
    np.savez(WEIGHTS, **arrays)
    unseen = {"Validation": validation, "Validation of corrections": unseen_corrections, "Held out": held_out()}
    for name, examples in unseen.items():
        print(f"{name}: {mark(examples, _scorer(Network(arrays)))}")


if __name__ == "__main__":
    main()
