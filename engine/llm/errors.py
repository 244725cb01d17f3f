"""How a call to the model fails."""


class ModelUnavailable(Exception):
    """The model gave no usable answer. The text says why and holds nothing that was sent."""

    def __init__(self, why: str, provider_says: str = "") -> None:
        super().__init__(why)
        self.provider_says = provider_says  # may quote the request, so it is never logged or stored
