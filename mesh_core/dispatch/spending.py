"""Adding what a turn cost to the request that it served, or else to the message that began it."""

from mesh_core.delivery import prompt_text
from mesh_core.fleet.signals import Turn
from mesh_core.mail import events, rights
from mesh_core.mail.events import Event
from mesh_core.mail.store import MessageStore
from mesh_core.mail.usage import Usage


def events_for(signal: Turn, instance: str, store: MessageStore) -> list[Event]:
    """None for a signal that has been counted, as by a dispatcher that was killed before it removed the file."""
    prompt = store.find(prompt_text.message_in(signal.spent_on or ""))
    if not prompt or prompt.to_instance != instance:
        return []
    served = rights.request_served(prompt, store)
    message = served if served and served.to_instance == instance else prompt
    if signal.files[0] <= message.usage_until:
        return []
    try:
        usage = Usage.of(signal.usage)
    except ValueError:
        return []
    if usage == Usage():  # as of a turn that ended in an error
        return []
    return [events.spent(message.id, message.usage + usage if message.usage else usage, until=signal.files[0])]
