"""What the bot says in a channel when it has no reply from an engine."""

WAVE = "👋"  # the answer to a mention with nothing in it, in any language
OFF = "I'm switched off in this channel. Anyone with Manage Server can switch me on with {engine}."
LOADING = "I'm still loading, which can take some minutes the first time. I'll answer when I'm ready."
BUSY = "I have too much to answer just now. Ask me again in a minute."
SLOW_DOWN = "That's more than I can keep up with from one person. Give me a minute."
FAILURE = "Sorry, I can't answer just now. Whoever runs me will find the reason in my log."
