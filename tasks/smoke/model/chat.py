"""The tiny model's chat template, and a conversation whose answers follow from it."""

from .network import PROMPT, TOOL_CALL, TRIGGER, expected_text

OPENING = PROMPT[:2]  # what the template puts before each message of the user's

# A message's content is a string or a list of parts. From 0.18.0 it is always a list.
TEMPLATE = (
    "{% for message in messages %}"
    f"{{% if message.role == 'user' %}}{OPENING}{{% endif %}}"
    "{% if message.content is string %}{{ message.content }}"
    "{% else %}{% for part in message.content %}{{ part.text }}{% endfor %}"
    "{% endif %}"
    "{% endfor %}"
)

FIRST_MESSAGE = PROMPT.removeprefix(OPENING)
FIRST_ANSWER = expected_text(PROMPT)
# Its answer has the right length only if the first turn is still in the cache.
SECOND_MESSAGE = "12"
_FIRST_TURN = PROMPT + FIRST_ANSWER + "0"  # the digit holds the place of the stop token
SECOND_ANSWER = expected_text(_FIRST_TURN + OPENING + SECOND_MESSAGE)
TOOL_MESSAGE = TRIGGER
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": TOOL_CALL["name"],
            "description": "Adds two digits.",
            "parameters": {"type": "object", "properties": {"digits": {"type": "string"}}},
        },
    }
]
