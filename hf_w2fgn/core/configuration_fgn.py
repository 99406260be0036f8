"""FGN's settings."""

from .configuration_w2fgn import W2FGNConfig


class FGNConfig(W2FGNConfig):
    """The defaults are the paper's. With `use_glyphs` and `use_bilstm` off, the model is BERT-CRF."""

    model_type = "fgn"
    label_scheme = "bmes"

    use_glyphs: bool = True
    use_bilstm: bool = True
    lstm_hidden_size: int = 768  # of each direction; the two are summed
    word_dropout: float = 0.5

    @property
    def model_name(self) -> str:
        """FGN without its glyphs is not FGN, though the same class runs it."""
        return "FGN" if self.use_glyphs else "BiLSTM-CRF" if self.use_bilstm else "CRF"
