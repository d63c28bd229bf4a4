"""The one model of a problem: its penalty, its dictionary, its fit, and the span of its unpenalised atoms."""
