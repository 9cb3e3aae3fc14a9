"""The placeholders that stand in training text for what the bot must never repeat."""

LINK = "[link]"
EMAIL = "[email]"
PHONE = "[phone]"
SECRET = "[secret]"
MASKS = (LINK, EMAIL, PHONE, SECRET)


def has_mask(text: str) -> bool:
    """Whether the text holds a placeholder, and so is not fit to post."""
    lowered = text.lower()
    return any(placeholder in lowered for placeholder in MASKS)
