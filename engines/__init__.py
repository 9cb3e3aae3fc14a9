"""The engine interface. The names below are public; the modules that hold them are not."""

from sociolect.engines.conversation import (
    Conversation,
    Cue,
    CueKind,
    Event,
    Explanation,
    Output,
    Reply,
    Style,
    Turn,
)
from sociolect.engines.engine import (
    Archive,
    Encoder,
    Engine,
    EngineOptions,
    Home,
    Memory,
    Model,
    Recalled,
    Voice,
)
from sociolect.engines.errors import SociolectError, TooLittleData, Unavailable
from sociolect.engines.learning import (
    Progress,
    Scorecard,
    ScoringJob,
    TrainingJob,
    TrainingReport,
    Transcript,
    Utterance,
)
from sociolect.engines.lessons import Lesson, Lessons, Tag

__all__ = [
    "Archive",
    "Conversation",
    "Cue",
    "CueKind",
    "Encoder",
    "Engine",
    "EngineOptions",
    "Event",
    "Explanation",
    "Home",
    "Lesson",
    "Lessons",
    "Memory",
    "Model",
    "Output",
    "Progress",
    "Recalled",
    "Reply",
    "Scorecard",
    "ScoringJob",
    "SociolectError",
    "Style",
    "Tag",
    "TooLittleData",
    "TrainingJob",
    "TrainingReport",
    "Transcript",
    "Turn",
    "Unavailable",
    "Utterance",
    "Voice",
]
