"""The default model: the published layers with synaptic fatigue, so that frequent bands stop charging."""
