"""The one place that names every feature."""

from bot.feature import ChatOnly, Feature
from bot.features.case.feature import CaseFeature
from bot.features.core import CoreFeature
from bot.features.documents.feature import DocumentsFeature
from bot.features.mcp.feature import McpFeature
from bot.features.medication.feature import MedicationFeature
from bot.features.trial.feature import TrialFeature


def features() -> list[Feature]:
    """Lists the features, in the order in which they start, read a message and stand in 帮助."""
    medication = MedicationFeature()
    return [
        medication,
        CaseFeature(medication.interface),
        TrialFeature(medication.interface),
        DocumentsFeature(medication.interface),
        ChatOnly("engine.builtin.reminders:RemindersSkill"),
        ChatOnly("engine.builtin.forwarding:ForwardingSkill"),
        ChatOnly("engine.builtin.memory:MemorySkill"),
        ChatOnly("engine.builtin.feedback:FeedbackSkill"),
        ChatOnly("engine.builtin.backlog:BacklogSkill"),
        ChatOnly("engine.builtin.help:HelpSkill"),
        McpFeature(),
        CoreFeature(),
    ]
