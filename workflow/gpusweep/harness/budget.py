"""Time that several processes spend together, one after another."""

from __future__ import annotations

from pathlib import Path


class Budget:
    """Each adds a line to the ledger, which is a file."""

    def __init__(self, ledger: Path | str, seconds: float) -> None:
        self.ledger, self.seconds = Path(ledger), seconds
        self.spend(0)

    def spend(self, seconds: float) -> None:
        with self.ledger.open("a") as ledger:
            ledger.write(f"{seconds}\n")

    @property
    def spent_s(self) -> float:
        return sum(map(float, self.ledger.read_text().split()))

    @property
    def is_spent(self) -> bool:
        return self.spent_s > self.seconds
