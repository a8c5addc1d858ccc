"""What calls to the extractor have cost."""

from msgspec import Struct

from keepline_service import metrics


class Usage(Struct):
    """Adds up the calls that a server answered, usable or not, and the tokens that it reported for them."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def add(self, input_tokens: int, output_tokens: int) -> None:
        self.calls += 1
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        metrics.extractor_tokens.labels("input").inc(input_tokens)
        metrics.extractor_tokens.labels("output").inc(output_tokens)
