"""Replay labelled mail through the engine, and measure how often it is wrong."""
